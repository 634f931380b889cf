package task

import (
	"cmp"
	"context"
	"slices"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/check"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/stream"
)

// follow stores what alterations made of the tables, with the checkpoint that lies past them.
func (f *flow) follow(ctx context.Context, g *routing, ending *stream.Ending) (err error) {
	if f.state, err = f.ledger.State(ctx, f.session); err != nil {
		return err
	}
	return f.ledger.Update(ctx, f.session, ending.Position, func() error {
		var states, children []*ledger.Table
		renamed := map[string]string{}
		for _, alteration := range ending.Alterations {
			if g.states[alteration.Table] == nil {
				continue // The notes are rowsync's own.
			}
			old := f.state.Tables[g.states[alteration.Table].Source.TableName]
			if ending.Position != "" && old.From != "" && g.Log.Covers(old.From, ending.Position) {
				continue // Its load has this already.
			}
			state, err := f.outline.Follow(old, alteration)
			if err != nil {
				return err
			}
			if state.Since = latest(g.Log, ending.Position, f.state.Position); old.Phase == ledger.Owed && state.Fed() {
				state.Owe(old.Method)
			}
			if err := f.carryOver(ctx, old, state); err != nil {
				return err
			}
			renamed[ledger.ID(old.Source.TableName)] = ledger.ID(state.Source.TableName)
			states, children = append(states, state), append(children, f.orphans(old.Source.TableName, state)...)
		}
		for _, child := range children {
			if i := slices.IndexFunc(states, func(s *ledger.Table) bool { return s.Design == child.Design }); i >= 0 {
				states[i].Stale = cmp.Or(states[i].Stale, child.Stale) // It was altered too.
			} else {
				states = append(states, child)
			}
		}
		if err := f.ledger.RenameInLanes(ctx, f.session, f.state.Lanes, renamed); err != nil {
			return err
		}
		return f.ledger.SaveTables(ctx, f.session, states...)
	})
}

// carryOver takes what the ledger has under a table's former names to its new ones.
func (f *flow) carryOver(ctx context.Context, old, state *ledger.Table) error {
	from, to := old.Source.TableName, state.Source.TableName
	refs, err := f.ledger.RejectRefs(ctx, f.session)
	if err != nil {
		return err
	}
	id := ledger.ID(from)
	refs = slices.DeleteFunc(refs, func(ref ledger.RejectRef) bool { return ref.Table != id })
	if t := f.outline.Table(from); len(refs) > 0 && t != nil && len(t.Table.Key) == 0 && !check.SameColumns(old.Source, state.Source) {
		state.Stale = cmp.Or(state.Stale, "its columns have changed, and without a key later changes would not find its pending rejects")
	}
	if from != to || state.Renames != nil {
		err = f.ledger.MoveRejects(ctx, f.session, refs, to, state.Renames)
	}
	if err != nil || from == to {
		return err
	}
	return f.ledger.ForgetTable(ctx, f.session, from)
}

// orphans returns the children of an altered parent that are not in the stream yet, as tables to load again: the
// parent's earlier changes, which they would need, are in a shape that is no longer known.
func (f *flow) orphans(parent connector.TableName, altered *ledger.Table) (states []*ledger.Table) {
	for _, t := range f.outline.Tables {
		state := *f.state.Tables[t.Source]
		child := slices.ContainsFunc(check.Cascades(state.Source), func(key connector.ForeignKey) bool { return key.Parent == parent })
		if child && t.Source != parent && (state.Phase == ledger.Loaded || altered.Source.TableName != parent) {
			state.Stale = "the table " + parent.String() + ", which cascades to it, was altered"
			states = append(states, &state)
		}
	}
	return states
}
