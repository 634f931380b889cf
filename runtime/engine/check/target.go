package check

import (
	"context"
	"slices"
	"strings"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/incremental"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/mapping"
)

// planTargets decides what each target table needs, and how its rows get there.
func (o *Outline) planTargets(ctx context.Context) error {
	plans := collect(o.Tables, func(t *Table) *mapping.Plan { return t.Plan })
	mapping.Link(plans)
	o.addOn("table_mappings", mapping.Unmatched(plans))
	if err := o.describeTargets(ctx); err != nil {
		return err
	}
	byTarget := map[connector.TableName][]*Table{}
	for _, t := range o.Tables {
		byTarget[t.Target] = append(byTarget[t.Target], t)
	}
	for _, t := range o.Tables {
		t.Siblings = byTarget[t.Target]
		if o.Source.Info().Same(o.Target.Info()) && o.Forward == nil && t.Source != t.Target && o.Table(t.Target) != nil {
			o.add(api.Finding{
				Code: api.CodeInvalid, Table: t.Target.String(), Attribute: "target", Message: "it would be both a source and a target of this task",
				Remedy: "Use another connection as the target, or set target_schema.",
			})
		}
	}
	o.spreadReloads()
	for _, t := range o.Tables {
		if err := o.note(o.planTarget(ctx, t)); err != nil {
			return err
		}
	}
	return o.planLinks(ctx, byTarget)
}

// describeTargets finds each target table, under its former name if its rename is still due.
func (o *Outline) describeTargets(ctx context.Context) error {
	names := collect(o.Tables, func(t *Table) connector.TableName { return t.Target })
	moved := slices.DeleteFunc(slices.Clone(o.Tables), func(t *Table) bool { return !t.State.Moved })
	names = append(names, collect(moved, func(t *Table) connector.TableName { return t.State.Design.TableName })...)
	found, err := o.Target.Describe(ctx, names)
	if err != nil {
		return err
	}
	for i, t := range o.Tables {
		t.Actual = found[i]
	}
	for i, t := range moved {
		if former := found[len(o.Tables)+i]; former != nil && t.Actual == nil {
			t.Actual = former
		} else if former != nil {
			// Some other table has the new name, so the rows go there as if the mapping had changed.
			t.State.Moved, t.reload, t.reshape = false, "it was renamed", true
		}
	}
	// A name that a rename is about to free has no table for the source table that takes it.
	for _, leaving := range moved {
		for _, t := range o.Tables {
			if t != leaving && leaving.State.Moved && leaving.Actual != nil && leaving.Actual.TableName == t.Target && t.Target != leaving.Target && (t.old == nil || t.State.Types == nil) {
				t.Actual = nil
			}
		}
	}
	return nil
}

// owns reports whether the task may remove a target table's rows wholesale.
func (o *Outline) owns(t *Table) bool {
	id := ledger.ID(t.Target)
	owner := o.State.Owners[id] == o.Name || t.State.Moved && o.State.Owners[ledger.ID(t.State.Design.TableName)] == o.Name
	return o.Forward == nil && o.State.Feeders[id] == "" && (owner || o.Task.OwnsTarget)
}

// Owned reports whether the task owns a target table, once its needs are met.
func (o *Outline) Owned(t *Table) bool { return t.Own || o.owns(t) }

// Shared reports whether a target table may rightly hold rows that are not from this source table.
func (o *Outline) Shared(t *Table) bool {
	appended := o.Task.ExistingTarget == api.ExistingAppend && !o.Task.Bidirectional && !o.Owned(t)
	return appended || len(t.Siblings) > 1 || o.State.Feeders[ledger.ID(t.Target)] != ""
}

func (o *Outline) planTarget(ctx context.Context, t *Table) (err error) {
	state := t.State
	if o.Forward != nil {
		t.Design, state.Design = t.Wish, &connector.Table{TableName: t.Target}
		return o.bind(t, t.Actual)
	}
	if t.Design, err = o.Target.Design(ctx, t.Wish); err != nil {
		return err
	}
	switch {
	case t.old == nil || state.Design.TableName != t.Target && !state.Moved:
		state.Design, state.Types, state.Renames, state.Retired = t.Design, nil, nil, nil
		state.Created, state.Unfinished = false, false
		err = o.planFirst(ctx, t)
	case t.Actual == nil && state.Types != nil && t.reload == "":
		return api.Finding{
			Code: api.CodeTargetShape, Table: t.Target.String(), Attribute: "target", Message: "the target table was dropped",
			Remedy: "Reload it: `rowsync reload " + o.Task.Name + " --table " + t.Source.String() + "`, or a new reload_trigger.",
		}
	case t.Actual == nil && (t.reload != "" || t.Owed()):
		o.create(t)
		o.owe(t, ledger.Fill)
	case t.Actual == nil || state.Types == nil && state.Created:
		o.create(t) // An earlier start ended before the table was whole.
	default:
		err = o.planKnown(ctx, t)
	}
	if err != nil {
		return err
	}
	id := ledger.ID(t.Target)
	t.Own = t.Own || o.owns(t) && o.State.Owners[id] != o.Name
	t.Share = !o.Owned(t) && o.State.Owners[id] != ""
	if t.Create || t.DDL != nil {
		return o.bind(t, t.Siblings[0].Design)
	}
	return o.bind(t, t.Actual)
}

func (o *Outline) create(t *Table) {
	t.Create, t.Own = true, o.State.Feeders[ledger.ID(t.Target)] == ""
	state := t.State
	state.Design, state.Types, state.Renames, state.Retired, state.Moved = t.Design, nil, nil, nil, false
	state.Created, state.Unfinished = true, t == t.Siblings[0]
}

// owe plans a load. A Fill needs the table to itself, as it starts afresh after a crash; where the task appends,
// another may be about to join it.
func (o *Outline) owe(t *Table, method ledger.Method) {
	switch {
	case method != ledger.Fill:
	case o.Task.Bidirectional || !o.Owned(t) || o.Task.ExistingTarget == api.ExistingAppend:
		method = ledger.Append
	case len(t.Siblings) > 1:
		method = ledger.Replace
	}
	t.State.Owe(method)
}

// planFirst plans a target table that this source table has not fed before.
func (o *Outline) planFirst(ctx context.Context, t *Table) (err error) {
	filled := false
	if t.Actual == nil {
		o.create(t)
	} else if filled, err = connector.HasRows(ctx, o.Reader, t.Actual); err != nil {
		return err
	}
	feeder := o.State.Feeders[ledger.ID(t.Target)]
	t.Own = !filled && feeder == ""
	existing := o.Task.ExistingTarget
	switch {
	case t.old == nil && !o.loadsFirst(t):
		t.State.Phase = ledger.Loaded
	case !filled:
		o.owe(t, ledger.Fill)
	case o.State.Owners[ledger.ID(t.Target)] == o.Name && o.owns(t) && !o.Task.Bidirectional:
		t.reload = "another source table now feeds it"
		return o.planReload(t)
	case existing == api.ExistingAppend:
		o.owe(t, ledger.Append)
	case (existing == api.ExistingTruncate || existing == api.ExistingRecreate) && feeder == "":
		if t.Own = true; existing == api.ExistingRecreate {
			t.Drop = t == t.Siblings[0]
			o.create(t)
		}
		t.Empty = existing == api.ExistingTruncate
		o.owe(t, ledger.Fill)
	case feeder != "":
		return api.Finding{
			Code: api.CodeTargetRows, Table: t.Target.String(), Attribute: "existing_target",
			Message: `the target table holds rows, and the task "` + feeder + `" feeds it`, Remedy: `Set existing_target = "append", or map to another table.`,
		}
	default:
		return api.Finding{
			Code: api.CodeTargetRows, Table: t.Target.String(), Attribute: "existing_target", Message: "the target table already holds rows",
			Remedy: `Empty it, or set existing_target to "truncate", "recreate" or "append". If it is a copy of the source already, use mode = "cdc", which skips the changes made before the task is created.`,
		}
	}
	return nil
}

// planKnown plans a target table that this source table has fed, or begun to.
func (o *Outline) planKnown(ctx context.Context, t *Table) error {
	state := t.State
	switch {
	case t.reload == "" && t.Owed() && state.Method != ledger.Append && state.Method != ledger.Merge && !o.owns(t):
		return ledger.NotOwned(t.Target, "its load")
	case t.reload == "":
	case t.Owed() && (state.Method == ledger.Fill || state.Method == ledger.Append):
		o.owe(t, state.Method)
	case o.Task.Bidirectional:
		return api.Finding{
			Code: api.CodeUnsupported, Table: t.Source.String(), Attribute: "bidirectional", Remedy: twoWayReload,
			Message: "a two-way task cannot reload a table, and " + t.reload,
		}
	default:
		if err := o.planReload(t); err != nil {
			return err
		}
	}
	return o.planEdits(ctx, t)
}

// bind checks that the mapped rows can go into a table.
func (o *Outline) bind(t *Table, target *connector.Table) error {
	if target == nil {
		return nil // Its design failed, which is reported.
	}
	m, findings := t.Bind(target)
	if findings.Err() != nil && t.State.Types != nil {
		for i := range findings {
			findings[i].Remedy += " A column that was dropped needs a reload of the table."
		}
	}
	if o.addOn("target", findings); findings.Err() != nil {
		return nil
	}
	t.Map = m
	if !o.Streams() && !t.Rules.Deletes() && o.Owned(t) && !t.merges() {
		o.add(losesKept(t, "each run"))
	}
	if o.Task.Mode == api.IncrementalMode && t.Rules.Incremental != nil {
		o.addOn("table_mappings", incremental.Check(t.Plan))
		if t.Rules.Deletes() && (len(t.Siblings) > 1 || !o.Owned(t)) {
			finding := ledger.NotOwned(t.Target, "looking for deleted rows")
			finding.Remedy = "Set replicate_deletes = false on the mapping. Or, if this one table is all that feeds it, set owns_target = true."
			o.add(finding)
		}
	}
	return o.findRule(t)
}

// Rebind binds the tables to their targets again, once their needs are met.
func (o *Outline) Rebind(ctx context.Context, tables []*Table) error {
	found, err := o.Target.Describe(ctx, collect(tables, func(t *Table) connector.TableName { return t.Target }))
	if err != nil {
		return err
	}
	for i, t := range tables {
		if t.Actual = found[i]; t.Actual == nil {
			return api.Finding{Code: api.CodeTargetShape, Table: t.Target.String(), Message: "the target table was dropped as it was made"}
		}
		if err := o.bind(t, t.Actual); err != nil {
			return err
		}
	}
	return o.Findings.Err()
}

func (o *Outline) checkTarget(ctx context.Context) error {
	var designed, existing []*connector.Table
	for _, t := range o.Tables {
		switch {
		case t.Design == nil || t != t.Siblings[0]:
		case t.Create || t.Actual == nil:
			designed = append(designed, t.Design)
		default:
			existing = append(existing, t.Actual)
			if len(t.Actual.Triggers) > 0 && !o.Task.AllowTargetTriggers && !o.Target.Info().SilencesTriggers {
				o.add(api.Finding{
					Code: api.CodeTargetShape, Table: t.Target.String(), Attribute: "allow_target_triggers",
					Message: "its triggers cannot be turned off, and would fire again on replicated rows: " + strings.Join(t.Actual.Triggers, ", "),
					Remedy:  "Drop them, or set allow_target_triggers = true.",
				})
			}
		}
	}
	findings, err := o.Target.CheckWrite(ctx, designed, existing)
	o.addOn("target", findings)
	return err
}
