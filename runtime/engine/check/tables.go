package check

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/mapping"
)

// List returns what the source's mapped schemas hold.
func (f *Flow) List(ctx context.Context) ([]connector.Entry, error) {
	var listing []connector.Entry
	for _, schema := range mapping.Schemas(f.Mappings, f.Source.Info()) {
		entries, err := f.Source.Tables(ctx, schema)
		if err != nil {
			return nil, err
		}
		listing = append(listing, entries...)
	}
	slices.SortFunc(listing, func(a, b connector.Entry) int { return compareNames(a.TableName, b.TableName) })
	return listing, nil
}

// planTables finds the mapped tables, and the definition under which each is read.
func (o *Outline) planTables(ctx context.Context) (err error) {
	var matches []mapping.Match
	if o.Forward != nil {
		matches = o.invert()
	} else if matches, err = o.match(ctx); err != nil {
		return err
	}
	slices.SortFunc(matches, func(a, b mapping.Match) int { return compareNames(a.Source, b.Source) })
	today, err := o.Source.Describe(ctx, collect(matches, func(m mapping.Match) connector.TableName { return m.Source }))
	if err != nil {
		return err
	}
	stored := slices.SortedFunc(maps.Values(o.State.Tables), func(a, b *ledger.Table) int { return compareNames(a.Source.TableName, b.Source.TableName) })
	hiding := slices.DeleteFunc(slices.Clone(stored), func(t *ledger.Table) bool { return len(t.Hidden) == 0 })
	mapped := map[connector.TableName]bool{}
	for i, match := range matches {
		mapped[match.Source] = true
		if t := o.planTable(match, today[i]); t != nil {
			o.Tables = append(o.Tables, t)
			o.guardCopies(t, hiding)
		}
	}
	for _, old := range stored {
		if old.Fed() && !mapped[old.Source.TableName] {
			left := *old
			left.Phase = ledger.Left
			o.Leaving = append(o.Leaving, &left)
		}
	}
	for _, wanted := range o.Asked.ReloadTables {
		if !slices.ContainsFunc(o.Tables, func(t *Table) bool { return Names(wanted, t.Source) }) {
			o.add(api.Finding{
				Code: api.CodeUnknownTable, Warning: true, Table: wanted, Message: "the task has no such table to reload",
				Remedy: "Name it as `rowsync status` does.",
			})
		}
	}
	return nil
}

// Names reports whether a user's table or schema.table names a table.
func Names(typed string, table connector.TableName) bool {
	return strings.EqualFold(typed, table.Name) || strings.EqualFold(typed, table.String())
}

// match selects tables from the listing. A table in the stream counts as there until the stream reaches its drop or
// rename; until then no table may appear, as it could be the same one.
func (o *Outline) match(ctx context.Context) (matches []mapping.Match, err error) {
	if o.Listing, err = o.List(ctx); err != nil {
		return nil, err
	}
	listing, present := slices.Clone(o.Listing), map[connector.TableName]bool{}
	for _, entry := range listing {
		present[entry.TableName] = true
	}
	unsettled := false
	for name, old := range o.State.Tables {
		if !present[name] && (old.Fed() || old.Dropped) {
			listing = append(listing, connector.Entry{TableName: name})
			unsettled = unsettled || o.inLog(old)
		}
	}
	selected, findings := mapping.Select(o.Mappings, listing, o.Source.Info(), o.Target.Info())
	o.addOn("table_mappings", findings)
	for _, rules := range o.Mappings {
		o.Globs[rules.Name] = digestOf([][]string{{rules.SourceSchema, rules.SourceTable}, rules.Include, rules.Exclude})
	}
	for _, match := range selected {
		old := o.State.Tables[match.Source]
		appeared := o.appeared(match)
		switch {
		case !present[match.Source] && (!o.inLog(old) || o.asksReload(match)):
			o.gone(match, old)
		case appeared && match.Rules.NewTables == api.NewStop:
			o.add(api.Finding{
				Code: api.CodeSchemaChange, Table: match.Source.String(), Attribute: "table_mappings",
				Message: `it is new at the source, and the mapping "` + match.Rules.Name + `" has new_tables = "stop"`,
				Remedy:  "Add its name to the mapping's include or exclude.",
			})
		case appeared && (unsettled || match.Rules.NewTables == api.NewIgnore):
		default:
			matches = append(matches, match)
		}
	}
	o.findExcluded(matches)
	return matches, nil
}

// appeared reports whether a table is new at the source, and not new to the mapping.
func (o *Outline) appeared(match mapping.Match) bool {
	return o.State.Tables[match.Source] == nil && !match.Exact() && o.State.Task.Globs[match.Rules.Name] == o.Globs[match.Rules.Name]
}

// inLog reports whether the stream is what tells of a table's changes, and of its end.
func (o *Outline) inLog(old *ledger.Table) bool {
	return o.Streams() && o.State.Position != "" && old != nil && old.Stale == "" && (old.Phase == ledger.Loaded || old.Phase == ledger.Joined)
}

// gone notes a table that was mapped and is no longer at the source.
func (o *Outline) gone(match mapping.Match, old *ledger.Table) {
	old.Dropped = true
	if match.Exact() {
		o.add(api.Finding{
			Code: api.CodeUnknownTable, Warning: o.Streams(), Table: match.Source.String(), Attribute: "table_mappings",
			Message: "it was dropped at the source; its target table is kept and no longer fed",
			Remedy:  `Remove the mapping "` + match.Rules.Name + `" from the task.`,
		})
	}
}

func (o *Outline) findExcluded(matches []mapping.Match) {
	mapped := map[connector.TableName]bool{}
	for _, match := range matches {
		mapped[match.Source] = true
	}
	for _, rules := range o.Mappings {
		if rules.SourceTable != "" {
			continue
		}
		rules.Exclude = nil
		all, _ := mapping.Select([]mapping.Rules{rules}, o.Listing, o.Source.Info(), o.Target.Info())
		for _, match := range all {
			if !mapped[match.Source] {
				o.Excluded = append(o.Excluded, match.Source)
			}
		}
	}
}

func (o *Outline) asksReload(match mapping.Match) bool {
	return o.Asked.ReloadAll || slices.Contains(o.Asked.ReloadMappings, match.Rules.Name) ||
		slices.ContainsFunc(o.Asked.ReloadTables, func(typed string) bool { return Names(typed, match.Source) })
}

// planTable plans a table under its stored definition while the log has changes in that shape still to come, and
// else under today's. It returns nil where it found an error.
func (o *Outline) planTable(match mapping.Match, today *connector.Table) *Table {
	old := o.State.Tables[match.Source]
	if old != nil && old.Design == nil {
		old = nil // It was only watched.
	}
	t := &Table{State: &ledger.Table{}, old: old}
	if o.Forward != nil {
		return o.planReverse(t, match, today)
	}
	if old != nil {
		*t.State = *old
		t.reload = o.reloadReason(match, old)
		if t.reload == "" && o.Streams() && (old.Phase != ledger.Owed || old.Chunks != nil) && o.keep(t, match, today) {
			return t
		}
	}
	if today == nil {
		o.add(api.Finding{
			Code: api.CodeUnknownTable, Table: match.Source.String(), Attribute: "table_mappings",
			Message: "it is no longer at the source", Remedy: "Resume the task with its mappings as they were, or reload it.",
		})
		return nil
	}
	if today.View && o.Streams() {
		o.add(api.Finding{
			Code: api.CodeUnsupported, Table: match.Source.String(), Attribute: "mode", Message: "a view has no log",
			Remedy: `Map its tables, or use mode = "incremental" or "full_load".`,
		})
		return nil
	}
	if !o.add(o.adopt(t, match, today, nil)...) {
		return nil
	}
	if old != nil && (!t.Keeps(old.Signature) || old.Chunks != nil || o.inLog(old) && t.reload == "") {
		t.reload, t.reshape = "its mapping or its columns have changed", !t.Keeps(old.Signature) && t.State.Rules != old.Rules
	}
	return t
}

func (o *Outline) reloadReason(match mapping.Match, old *ledger.Table) string {
	switch {
	case o.asksReload(match):
		return "a reload is asked for"
	case !old.Fed():
		return "it was not fed for a time"
	case old.Stale != "" && o.Asked.Start == nil:
		return old.Stale
	case o.Streams() && o.State.Task.Anchor == "" && old.Phase != ledger.Owed && o.Asked.Start == nil:
		return "its rows were loaded without a position in the log"
	}
	return ""
}

// keep plans a table under its stored definition, if the mapping still makes the same of it.
func (o *Outline) keep(t *Table, match mapping.Match, today *connector.Table) bool {
	old, rules := t.old, digestOf(match.Rules.TableMapping)
	if today != nil {
		// The mapping may be ahead of the stream, and exclude a column that is yet to be added.
		ahead := *match.Rules
		ahead.ExcludeColumns = slices.DeleteFunc(slices.Clone(ahead.ExcludeColumns), func(name string) bool {
			return old.Source.Column(name) < 0 && today.Column(name) >= 0
		})
		match.Rules = &ahead
		if rules != old.Rules && slices.ContainsFunc(old.Hidden, func(name string) bool { return today.Column(name) < 0 }) {
			return false
		}
	}
	ignored := stillIgnored(match.Rules, old.Ignored, old.Source)
	plan, findings := o.newPlan(match, old.Source, ignored)
	if findings.Err() != nil || !plan.Keeps(old.Signature) {
		return false
	}
	o.addOn("table_mappings", findings)
	t.Plan, t.State.Signature, t.State.Rules, t.State.Ignored, t.State.Stale = plan, plan.Signature(), rules, ignored, ""
	return true
}

func (o *Outline) newPlan(match mapping.Match, source *connector.Table, ignored []string) (*mapping.Plan, api.Findings) {
	return mapping.NewPlan(match, source, mapping.Options{Ignored: ignored, Now: o.now, Target: o.Target.Info()})
}

func digestOf[T any](value T) string {
	data, _ := json.Marshal(value) // Definitions and tables are made of types that always marshal.
	return ledger.Digest(string(data))
}
