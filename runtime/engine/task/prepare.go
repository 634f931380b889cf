package task

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/check"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
)

// prepare takes the task over, and brings its source, target and ledger in line with the spec. It moves no rows.
// Each step is stored before the one that relies on it, so it can be cut off anywhere and run again.
func (r *Runner) prepare(ctx context.Context, both ends) (fs flows, err error) {
	if fs, err = openFlows(ctx, both, r.spec.Task, true); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			fs.close()
		}
	}()
	for _, f := range fs {
		if err := r.claim(ctx, f); err != nil {
			return fs, err
		}
	}
	if !r.spec.Task.Bidirectional && r.spec.Memory.Captures[api.Reverse] != "" {
		if err := r.dropReverse(ctx, both); err != nil {
			return fs, err
		}
	}
	// The reverse direction is surveyed as it was asked for before the forward one starts, and then again with the
	// tables that this has made.
	spec := r.spec
	for i := range fs {
		if err := fs.check(ctx, i, spec); err != nil {
			return fs, err
		}
	}
	for i, f := range fs {
		if i > 0 {
			if err := fs.check(ctx, i, spec); err != nil {
				return fs, err
			}
		}
		if err := r.settle(ctx, f); err != nil {
			return fs, err
		}
	}
	return fs, r.remember(ctx, func(m *Memory) {
		m.Started, m.Trigger = true, spec.Task.ReloadTrigger
		m.complete(spec.Orders)
	})
}

// claim makes this runtime the flow's one writer. A runtime that finds its claim taken by another gives up, so that
// two do not take turns for ever; its next start takes the task back.
func (r *Runner) claim(ctx context.Context, f *flow) error {
	stored, exists, err := f.ledger.Task(ctx, f.session)
	if err != nil {
		return err
	}
	if holder := r.spec.Memory.Holder; holder != "" && exists && stored.Holder != holder && f.direction == api.Forward {
		return errors.Join(ledger.ErrTakenOver, r.remember(ctx, func(m *Memory) { m.Holder = "" }))
	}
	if err := f.target.Evict(ctx, f.owner); err != nil {
		return err
	}
	return f.ledger.Claim(ctx, f.target, f.session)
}

// remember changes the memory, and stores it if that made a difference.
func (r *Runner) remember(ctx context.Context, change func(*Memory)) error {
	memory := r.spec.Memory
	memory.Captures, memory.Cleanups = maps.Clone(memory.Captures), maps.Clone(memory.Cleanups)
	if change(&memory); reflect.DeepEqual(memory, r.spec.Memory) {
		return nil
	}
	if err := r.host.Remember(ctx, memory); err != nil {
		return &connector.Error{Class: connector.Transient, Err: err}
	}
	r.spec.Memory = memory
	return nil
}

func (r *Runner) dropReverse(ctx context.Context, both ends) error {
	if err := release(ctx, both, r.spec, api.Reverse); err != nil {
		return err
	}
	return r.remember(ctx, func(m *Memory) { m.hold(api.Reverse, "", "") })
}

// settle carries out a flow's outline.
func (r *Runner) settle(ctx context.Context, f *flow) error {
	o := f.outline
	for _, warning := range slices.Concat(o.Findings, o.Effects) {
		r.warnOnce(warning)
	}
	if err := r.holdLog(ctx, f); err != nil {
		return err
	}
	hadLanes := f.state.Lanes != nil
	position, err := place(ctx, f)
	if err != nil {
		return err
	}
	var doomed []*connector.Table
	for _, t := range o.Tables {
		if t.Drop {
			doomed, t.Drop = append(doomed, t.Actual), false
		}
	}
	if doomed != nil {
		if err := f.session.Drop(ctx, doomed); err != nil {
			return err
		}
	}
	if err := emptyTargets(ctx, f); err != nil {
		return err
	}
	task := &f.state.Task
	task.Used, task.Globs, task.Excluded, task.Source = f.used, o.Globs, o.Excluded, f.source.Info().Identity
	if o.Streams() && o.Forward == nil && len(o.Tables) > 0 && !slices.ContainsFunc(o.Tables, func(t *check.Table) bool { return !t.Owed() }) {
		task.OwesPostLoad, task.PostDone = true, nil
	}
	err = f.save(ctx, position, func() error {
		if hadLanes && f.state.Lanes == nil {
			if err := f.ledger.ForgetLanes(ctx, f.session); err != nil {
				return err
			}
		}
		return settleOwners(ctx, f)
	})
	if err != nil {
		return err
	}
	if err := f.retireRejects(ctx); err != nil {
		return err
	}
	return shapeTargets(ctx, f)
}

// holdLog attaches the flow to its source's log, or lets that go. The name of the hold is stored first, so that
// nothing is ever made on a source that the ledger does not know of.
func (r *Runner) holdLog(ctx context.Context, f *flow) (err error) {
	o, task, log := f.outline, &f.state.Task, f.source.Log()
	former := task.Hold()
	if former.ID == "" {
		former.ID = r.spec.Memory.Captures[f.direction]
	}
	if former.ID != "" && (former.ID != o.Capture.ID || former.Slot != o.Capture.Slot || former.Publication != o.Capture.Publication) {
		if err := log.Release(ctx, former); err != nil {
			return err
		}
	}
	next := *task
	next.Capture, next.Slot, next.Publication = o.Capture.ID, o.Capture.Slot, o.Capture.Publication
	if next.Holder = r.spec.Memory.Holder; next.Holder == "" {
		next.Holder = rand.Text()
	}
	if !reflect.DeepEqual(next, *task) {
		*task = next
		if err := f.ledger.Update(ctx, f.session, "", func() error { return f.ledger.SaveTask(ctx, f.session, next) }); err != nil {
			return err
		}
	}
	cleanup := ""
	if holder, ok := log.(connector.Holder); ok && o.Streams() {
		cleanup = holder.Cleanup(o.Capture)
	}
	err = r.remember(ctx, func(m *Memory) {
		m.Holder = next.Holder
		m.hold(f.direction, next.Capture, cleanup)
	})
	if task.Anchor = ""; err == nil && o.Streams() {
		task.Anchor, err = log.Attach(ctx, o.Capture)
	}
	return err
}

// save stores the flow's state, with the tables whose state differs from what is stored.
func (f *flow) save(ctx context.Context, position connector.Position, more func() error) error {
	o := f.outline
	states := slices.Concat(o.Watched, o.Leaving)
	for _, t := range o.Tables {
		states = append(states, t.State)
	}
	states = slices.DeleteFunc(states, func(state *ledger.Table) bool {
		return reflect.DeepEqual(state, f.state.Tables[state.Source.TableName])
	})
	err := f.ledger.Update(ctx, f.session, position, func() error {
		if err := f.ledger.SaveTask(ctx, f.session, f.state.Task); err != nil {
			return err
		}
		if err := f.ledger.SaveTables(ctx, f.session, states...); err != nil || more == nil {
			return err
		}
		return more()
	})
	if err != nil {
		return err
	}
	for _, state := range states {
		stored := *state
		f.state.Tables[state.Source.TableName] = &stored
	}
	if position != "" {
		f.state.Position = position
	}
	return nil
}

func settleOwners(ctx context.Context, f *flow) error {
	var owned []connector.TableName
	for _, t := range f.outline.Tables {
		if t.Own && t == t.Siblings[0] {
			owned = append(owned, t.Target)
		}
		if t.State.Moved {
			if err := f.ledger.Share(ctx, f.session, t.State.Design.TableName); err != nil {
				return err
			}
		}
		if t.Share {
			if err := f.ledger.Share(ctx, f.session, t.Target); err != nil {
				return err
			}
		}
	}
	return f.ledger.Own(ctx, f.session, owned...)
}
