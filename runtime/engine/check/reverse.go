package check

import (
	"slices"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/conflict"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/mapping"
)

// twoWayReload is the way to reload a two-way task: a reload would race with the writes of the side that it replaces.
const twoWayReload = "Stop writing to the target, apply the task with bidirectional = false and a new reload_trigger, then make it two-way again."

// invert returns the matches of the reverse direction.
func (o *Outline) invert() []mapping.Match {
	var matches []mapping.Match
	for _, t := range o.Forward.Tables {
		match, findings := t.Invert()
		if len(t.Siblings) > 1 {
			findings = append(findings, api.Finding{
				Code: api.CodeUnsupported, Table: t.Source.String(), Attribute: "bidirectional",
				Message: "other tables feed its target too, so a change there has no one table to go back to", Remedy: "Give each table a target of its own.",
			})
		}
		if o.add(findings...) && t.Design != nil {
			matches = append(matches, match)
		}
	}
	return matches
}

// planReverse plans a table of the reverse direction. It has the columns that the forward direction maps, as far as
// its own stream has seen them added. If the table is still to be loaded, the rows that the target has by the time
// its log is held go to the source first.
func (o *Outline) planReverse(t *Table, match mapping.Match, today *connector.Table) *Table {
	forward := o.Forward.Table(match.Target)
	source := today
	switch {
	case t.old != nil && t.old.Fed() && !o.Asked.ReloadAll:
		// A load reads the table as it is, whatever the forward direction has made of it since it was first planned.
		if *t.State = *t.old; t.old.Phase != ledger.Owed || today == nil {
			source = t.old.Source
		}
	case today == nil || forward.Drop:
		t.State.Phase, source = ledger.Loaded, forward.Design
	default:
		t.State.Phase = ledger.Loaded
	}
	if forward.Owed() && (t.old == nil || !t.old.Fed()) {
		t.State.Owe(ledger.Append)
	}
	rules := *match.Rules
	rules.Columns = slices.DeleteFunc(slices.Clone(rules.Columns), func(c api.Column) bool { return source.Column(c.Name) < 0 })
	match.Rules = &rules
	plan, findings := o.newPlan(match, source, nil)
	if !o.add(findings...) {
		return nil
	}
	t.Plan, t.State.Source = plan, source
	return t
}

// findRule compiles the table's conflict rule for this direction.
func (o *Outline) findRule(t *Table) error {
	// Rules name the tables and columns of the task's source.
	table, side := t.Source, conflict.OneWay
	place := func(column string) int { return t.Map.View.Column(t.TargetName(column)) }
	if o.Forward != nil {
		table, side, place = t.Target, conflict.Decider, t.Map.View.Column
	} else if o.Task.Bidirectional {
		side = conflict.Follower
	}
	rule, err := conflict.Select(o.Rules, table, o.Direction())
	if err != nil {
		return err
	}
	var findings api.Findings
	if side == conflict.Follower {
		reverse, err := conflict.Select(o.Rules, table, api.Reverse)
		if err != nil {
			return err
		}
		findings = conflict.CheckTwoWay(rule, reverse)
	}
	if rule != nil {
		var more api.Findings
		t.Rule, more = conflict.Compile(*rule, comparedAs(t.Map), place, side)
		findings = append(findings, more...)
	}
	for i := range findings {
		findings[i].Table, findings[i].Attribute = table.String(), "conflict_rules"
	}
	o.add(findings...)
	return nil
}

// comparedAs returns the view as a rule compares it. A source that rewrites JSON logs a before image in its own
// spelling, and not in the one that the target keeps.
func comparedAs(m *mapping.Map) *connector.Table {
	view := *m.View
	view.Columns = slices.Clone(view.Columns)
	for place, origin := range m.Origin {
		if from := m.Table.Columns[origin].Type; from.Rewrites {
			view.Columns[place].Type = from
		}
	}
	return &view
}
