package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/mapping"
)

// adopt plans a table under a new definition of its source, in which some columns may be renamed. It fails closed:
// nothing that was hidden gets out under another name, and new columns join only as the mapping allows.
func (o *Outline) adopt(t *Table, match mapping.Match, source *connector.Table, renamed map[string]string) api.Findings {
	state, rules := t.State, digestOf(match.Rules.TableMapping)
	var ignored, known []string
	if state.Source != nil {
		rename := func(name string) string { return cmp.Or(renamed[name], name) }
		ignored = stillIgnored(match.Rules, collect(state.Ignored, rename), source)
		known = collect(state.Source.Columns, func(c connector.Column) string { return rename(c.Name) })
	}
	plan, findings := o.newPlan(match, source, ignored)
	if findings.Err() != nil {
		return findings
	}
	if state.Source != nil && rules == state.Rules {
		findings = append(findings, o.guardHidden(state, match, source, renamed)...)
	}
	if state.Source != nil && len(match.Rules.Columns) == 0 && plan.NewColumns() != api.NewAdd {
		for _, column := range source.Columns {
			// A column that an edited mapping masks is one that its author has seen.
			if slices.Contains(known, column.Name) || plan.TargetName(column.Name) == "" || rules != state.Rules && slices.Contains(plan.Hidden(), column.Name) {
				continue
			}
			ignored = append(ignored, column.Name)
			if plan.NewColumns() == api.NewStop {
				findings = append(findings, api.Finding{
					Code: api.CodeSchemaChange, Table: source.String(), Attribute: "table_mappings",
					Message: fmt.Sprintf(`the column %q is new at the source, and the mapping %q has new_columns = "stop"`, column.Name, match.Rules.Name),
					Remedy:  `Add it to exclude_columns, or set new_columns = "add" until it has joined.`,
				})
			}
		}
		var again api.Findings
		if plan, again = o.newPlan(match, source, ignored); again.Err() != nil {
			return again
		}
	}
	if state.Source == nil || !SameColumns(state.Source, source) {
		state.Since = ""
	}
	if hidden := slices.Concat(plan.Hidden(), ignored); len(hidden) > 0 {
		source = withoutValues(source, hidden)
		plan, _ = o.newPlan(match, source, ignored) // Its findings are those above.
	}
	t.Plan = plan
	state.Source, state.Rules, state.Signature, state.Hidden, state.Ignored = source, rules, plan.Signature(), plan.Hidden(), ignored
	return findings
}

// withoutValues takes the defaults of hidden columns out of a definition. It is stored in the target, and a default
// may be the value of every row.
func withoutValues(source *connector.Table, hidden []string) *connector.Table {
	table := *source
	table.Columns = slices.Clone(source.Columns)
	for _, place := range table.Places(hidden) {
		column := &table.Columns[place]
		if column.Default, column.Constant = "", nil; column.Fill != nil {
			column.Fill = &connector.Value{}
		}
	}
	return &table
}

// stillIgnored returns the columns that new_columns kept out and still does.
func stillIgnored(rules *mapping.Rules, ignored []string, source *connector.Table) []string {
	if rules.NewColumns == api.NewAdd || len(rules.Columns) > 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(ignored), func(name string) bool { return source.Column(name) < 0 })
}

// guardHidden refuses a definition in which an excluded or masked column is missing or renamed.
func (o *Outline) guardHidden(state *ledger.Table, match mapping.Match, source *connector.Table, renamed map[string]string) api.Findings {
	var findings api.Findings
	for _, name := range state.Hidden {
		listed := len(match.Rules.Columns) > 0 // Then the plan itself misses a masked column, and gains none.
		if listed || source.Column(name) >= 0 && renamed[name] == "" {
			continue
		}
		findings = append(findings, api.Finding{
			Code: api.CodeSchemaChange, Table: source.String(), Attribute: "table_mappings",
			Message: fmt.Sprintf("the excluded or masked column %q was dropped or renamed at the source", name),
			Remedy:  fmt.Sprintf("Make the mapping %q hide it under its new name. If it is gone, give the mapping a new reload_trigger.", match.Rules.Name),
		})
	}
	return findings
}

// guardCopies refuses a table that appeared with all the columns of one that has hidden ones, unless it hides them
// too. It may be a detached partition, a backup, or that table under another name.
func (o *Outline) guardCopies(t *Table, hiding []*ledger.Table) {
	if o.Forward != nil || !o.appeared(t.Match) {
		return
	}
	for _, other := range hiding {
		exposed := t.exposes(other.Hidden)
		if len(exposed) > 0 && !slices.ContainsFunc(other.Source.Columns, func(c connector.Column) bool { return t.Table.Column(c.Name) < 0 }) {
			o.add(api.Finding{
				Code: api.CodeSchemaChange, Table: t.Source.String(), Attribute: "table_mappings",
				Message: fmt.Sprintf("it is new at the source and has the columns of %s, where these are excluded or masked: %s", other.Source.TableName, strings.Join(exposed, ", ")),
				Remedy:  fmt.Sprintf("Add it to exclude in the mapping %q, or map it with the same rules. To replicate it as it is, name it in include.", t.Rules.Name),
			})
			return
		}
	}
}

// exposes returns those of the source columns that reach the target as they are.
func (t *Table) exposes(columns []string) []string {
	return slices.DeleteFunc(slices.Clone(columns), func(name string) bool {
		return t.TargetName(name) == "" || slices.Contains(t.Hidden(), name)
	})
}

// SameColumns reports whether two definitions of a table give rows of one shape.
func SameColumns(a, b *connector.Table) bool {
	return b != nil && slices.Equal(a.Key, b.Key) && slices.EqualFunc(a.Columns, b.Columns, func(x, y connector.Column) bool {
		return x.Name == y.Name && x.Type.Native == y.Type.Native
	})
}

// Follow returns the state that a table has after an alteration in the log, under its new name if it has one. The
// next survey brings the target in line with it.
func (o *Outline) Follow(old *ledger.Table, alteration connector.Alteration) (*ledger.Table, error) {
	state, after := *old, alteration.After
	t := o.Table(old.Source.TableName)
	switch {
	case t == nil && after != nil:
		state.Source = after
	case t == nil || after == nil && alteration.Reload == "":
		state.Phase, state.Dropped = ledger.Left, t != nil
	case o.Task.Bidirectional && (after == nil || after.TableName != t.Source || !keepsColumns(t, after, alteration.Renamed)):
		return nil, api.Finding{
			Code: api.CodeSchemaChange, Table: t.Source.String(), Attribute: "bidirectional", Remedy: twoWayReload,
			Message: "a two-way task follows only added columns and wider types, and " + cmp.Or(alteration.Reload, "a column or the table was renamed or dropped"),
		}
	case o.Forward != nil:
		state.Source = after
	case after == nil:
		state.Stale = alteration.Reload
	default:
		return o.followDefinition(t, &state, alteration)
	}
	return &state, nil
}

func keepsColumns(t *Table, after *connector.Table, renamed map[string]string) bool {
	return !slices.ContainsFunc(t.Table.Columns, func(c connector.Column) bool {
		return t.TargetName(c.Name) != "" && (after.Column(c.Name) < 0 || renamed[c.Name] != "")
	})
}

func (o *Outline) followDefinition(t *Table, state *ledger.Table, alteration connector.Alteration) (*ledger.Table, error) {
	after, match := alteration.After, t.Match
	match.Rules = &o.Mappings[slices.IndexFunc(o.Mappings, func(r mapping.Rules) bool { return r.Name == t.Rules.Name })]
	if after.TableName != t.Source {
		if match.Exact() {
			return nil, api.Finding{
				Code: api.CodeSchemaChange, Table: t.Source.String(), Attribute: "table_mappings", Message: "it was renamed to " + after.String(),
				Remedy: fmt.Sprintf("Set source_table in the mapping %q to the new name.", match.Rules.Name),
			}
		}
		matches, _ := mapping.Select(o.Mappings, []connector.Entry{{TableName: after.TableName}}, o.Source.Info(), o.Target.Info())
		if len(matches) != 1 || matches[0].Rules.Name != match.Rules.Name || o.State.Tables[after.TableName] != nil {
			state.Phase, state.Dropped = ledger.Left, true
			return state, nil
		}
		match = matches[0]
		state.Moved = match.Target != t.Target
	}
	next := &Table{State: state}
	if err := o.adopt(next, match, after, alteration.Renamed).Err(); err != nil {
		return nil, err
	}
	state.Stale, state.Renames, state.Retired = alteration.Reload, maps.Clone(state.Renames), slices.Clone(state.Retired)
	followColumns(t.Plan, next.Plan, alteration.Renamed, state)
	for _, name := range next.Hidden() {
		if fill := after.Columns[after.Column(name)].Fill; next.TargetName(name) != "" && fill != nil && fill.State == connector.Present {
			state.Stale = "a masked column was added with a default"
		}
	}
	if !slices.Equal(collect(t.Table.Key, func(name string) string { return cmp.Or(alteration.Renamed[name], name) }), next.Table.Key) {
		state.Stale = "its key has changed"
	}
	return state, nil
}

// followColumns notes which target columns are renamed, and which are no longer fed or fed again.
func followColumns(before, after *mapping.Plan, renamed map[string]string, state *ledger.Table) {
	fed := map[string]bool{}
	for _, column := range before.Table.Columns {
		from, to := before.TargetName(column.Name), after.TargetName(cmp.Or(renamed[column.Name], column.Name))
		fed[to] = true
		switch {
		case from == "" || from == to:
		case to == "":
			state.Retired = append(state.Retired, from)
		case before.Wish.Column(to) >= 0 || slices.Contains(state.Retired, to):
			state.Stale = "a column has taken the name of another"
		default:
			if state.Renames == nil {
				state.Renames = map[string]string{}
			}
			state.Renames[to] = from
		}
	}
	for _, column := range after.Wish.Columns {
		if !fed[column.Name] && slices.Contains(state.Retired, column.Name) {
			state.Stale = fmt.Sprintf("the column %q was dropped and added again", column.Name)
		}
	}
}
