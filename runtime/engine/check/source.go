package check

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/conflict"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
)

// Subscription returns what the log must carry of a table.
func (o *Outline) Subscription(t *Table) connector.Subscription {
	return connector.Subscription{Table: t.State.Source, FullImage: t.FullImage() || o.ruleOf(t) != nil}
}

func (o *Outline) ruleOf(t *Table) *api.ConflictRule {
	table := t.Source
	if o.Forward != nil {
		table = t.Target
	}
	rule, _ := conflict.Select(o.Rules, table, o.Direction()) // findRule reports its error.
	return rule
}

// newCaptureID returns a name that shows the task, and that no other task or runtime has.
func newCaptureID(task string) string {
	plain := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToLower(task))
	return plain[:min(len(plain), 30)] + "_" + strings.ToLower(rand.Text()[:12])
}

// onAttribute puts the finding in an error on an attribute.
func onAttribute(err error, attribute string) error {
	if finding, ok := errors.AsType[api.Finding](err); ok {
		finding.Attribute = attribute
		return finding
	}
	return err
}

func (o *Outline) checkSource(ctx context.Context) error {
	stored := o.State.Task
	// What is not yet in the stream is read as it is today, so it exists.
	var read []*connector.Table
	for _, t := range o.Tables {
		if o.Forward == nil && (!o.inLog(t.old) || t.reload != "") {
			read = append(read, t.Table)
		}
	}
	findings, err := o.Source.CheckRead(ctx, read)
	if err != nil {
		return err
	}
	o.addOn("source", findings)
	if !o.Streams() {
		if stored.Source != "" && stored.Source != o.Source.Info().Identity && !o.First() && !o.Asked.ReloadAll {
			o.add(api.Finding{
				Code: api.CodeWrongServer, Attribute: "source", Message: "the source is not the database that the target was loaded from",
				Remedy: "Point the connection at that database again, or reload the task from this one with a new reload_trigger.",
			})
		}
		return nil
	}
	o.planCapture()
	if findings, err = o.checkLog(ctx); err != nil {
		return err
	}
	o.addOn("source", findings)
	if findings.Err() != nil {
		return nil
	}
	return o.checkStart(ctx)
}

// checkLog checks the task's hold on the log. One that is broken is given up if a reload or a new start is asked for.
func (o *Outline) checkLog(ctx context.Context) (api.Findings, error) {
	log := o.Source.Log()
	if o.Capture.Anchor == "" {
		return log.Check(ctx, o.Capture, "")
	}
	findings, err := log.Check(ctx, o.Capture, o.State.Position)
	// The log must also hold what workers have applied ahead, or its next changes would be taken for those.
	if reached := o.State.Reached(log); err == nil && !broken(findings) && reached != o.State.Position {
		findings, err = log.Check(ctx, o.Capture, reached)
	}
	if err == nil && broken(findings) {
		// A running task releases the log behind it, so a checkpoint that has moved since it was read proves nothing.
		var now connector.Position
		if now, err = o.Checkpoint(ctx, o.Reader); err == nil && now != o.State.Position {
			findings, err = log.Check(ctx, o.Capture, "")
		}
	}
	if err == nil && broken(findings) && (o.Asked.ReloadAll || o.Asked.Start != nil) {
		o.Capture.Anchor = ""
		// A slot's name is taken on the whole server, where the earlier database may still have it.
		if stored := o.State.Task; stored.Source != o.Source.Info().Identity && stored.Slot == "" {
			o.Capture.ID = newCaptureID(o.Name)
		}
		return log.Check(ctx, o.Capture, "")
	}
	return findings, err
}

func broken(findings api.Findings) bool {
	return slices.ContainsFunc(findings, func(f api.Finding) bool { return f.Code == api.CodeGap || f.Code == api.CodeWrongServer })
}

func (o *Outline) planCapture() {
	stored, task := o.State.Task, o.Task
	o.Capture = connector.Capture{
		ID: stored.Capture, Anchor: stored.Anchor, Manage: task.ManageSource,
		ExcludeUsers: task.ExcludeUsers, ExcludeOrigins: task.ExcludeOrigins,
	}
	if o.Capture.ID == "" {
		o.Capture.ID = newCaptureID(o.Name)
	}
	if o.Forward == nil {
		o.Capture.Slot, o.Capture.Publication = task.Slot, task.Publication
	} else if !slices.ContainsFunc(o.Forward.Tables, func(t *Table) bool { return !t.State.Created }) {
		o.Capture.Manage = true // These tables are rowsync's own to alter.
	}
	if stored.Anchor != "" && (stored.Slot != o.Capture.Slot || stored.Publication != o.Capture.Publication) {
		o.Capture.Anchor = ""
		if !o.Asked.ReloadAll && o.Asked.Start == nil {
			o.add(api.Finding{
				Code: api.CodeGap, Attribute: "slot", Message: "another slot or publication does not hold the task's position",
				Remedy: "Change them together with start_from or reload_trigger.",
			})
		}
	}
	for _, t := range o.Tables {
		o.Capture.Tables = append(o.Capture.Tables, o.Subscription(t))
	}
	for _, watched := range o.Watched {
		o.Capture.Tables = append(o.Capture.Tables, connector.Subscription{Table: watched.Source})
	}
	if o.Notes != nil {
		o.Capture.Tables = append(o.Capture.Tables, connector.Subscription{Table: o.Notes})
	}
}

// checkStart refuses a starting point that the log does not reach, or that would apply changes twice.
func (o *Outline) checkStart(ctx context.Context) error {
	start, log, from := o.Asked.Start, o.Source.Log(), o.State.Position
	if start == nil {
		return nil
	}
	back := false
	if !start.Now {
		position, err := log.Locate(ctx, o.Capture, *start)
		if err != nil {
			return onAttribute(err, "start_from")
		}
		if from != "" && o.Capture.Anchor != "" && log.Covers(from, position) {
			if log.Covers(position, from) {
				return nil
			}
			back = true
		}
	}
	if back {
		o.refuseReplay()
	} else if from != "" {
		o.Effects = append(o.Effects, api.Finding{
			Code: api.CodeSkip, Warning: true, Attribute: "start_from",
			Message: "the changes between the checkpoint " + string(from) + " and the new starting point are skipped, in " + o.tableList(nil),
		})
	}
	return nil
}

func (o *Outline) refuseReplay() {
	unsafe := func(t *Table) bool {
		rule := o.ruleOf(t)
		return o.inLog(t.old) && t.reload == "" && (len(t.Table.Key) == 0 || len(Cascades(t.Table)) > 0 || rule != nil && addsDeltas(rule))
	}
	if slices.ContainsFunc(o.Tables, unsafe) {
		o.add(api.Finding{
			Code: api.CodeUnsupported, Attribute: "start_from",
			Message: "going back would apply changes twice where there is no key, a delta column or a cascade: in " + o.tableList(unsafe),
			Remedy:  "Reload those tables in the same apply, with their mapping's reload_trigger.",
		})
	}
}

func addsDeltas(rule *api.ConflictRule) bool {
	update := rule.UpdateRowExists
	return rule.LatestWins != nil && len(rule.LatestWins.DeltaColumns) > 0 || update != nil && (update.Resolution == api.UseDelta ||
		slices.ContainsFunc(update.Groups, func(g api.ColumnGroup) bool { return g.Resolution == api.UseDelta }))
}

// loadsFirst reports whether a table that is new to the task gets a load. With a starting point or in cdc mode only
// one does that appears later, or is mapped later and has no target: its first rows are in no log that the task has read.
func (o *Outline) loadsFirst(t *Table) bool {
	switch {
	case o.Forward != nil:
		return false
	case o.Asked.Load:
		return true
	case o.First():
		return o.Asked.Start == nil && o.Task.Mode != api.CDC
	case o.Task.Mode == api.CDC:
		return t.Actual == nil || o.appeared(t.Match)
	default:
		return true
	}
}

// Owed reports whether a table waits for its load.
func (t *Table) Owed() bool { return t.State.Phase == ledger.Owed }
