package control

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/schedule"
	"github.com/rowsync/terraform-provider-rowsync/runtime/definition"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/task"
	"github.com/rowsync/terraform-provider-rowsync/runtime/store"
	"github.com/rowsync/terraform-provider-rowsync/runtime/supervisor"
)

type tasks struct{ *Control }

func (c tasks) List(ctx context.Context) ([]api.Task, error) {
	entries, err := c.Store.Tasks.List(ctx)
	definitions := make([]api.Task, len(entries))
	for i, entry := range entries {
		definitions[i] = entry.Value.Definition
	}
	return definitions, err
}

func (c tasks) Get(ctx context.Context, name string) (store.Record[api.Task], error) {
	v, err := c.find(ctx, name)
	return v.Record, err
}

// locked runs a change of a task while no other does.
func (c *Control) locked(ctx context.Context, name string, change func(view) error) error {
	unlock, err := c.Supervisor.Lock(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	return store.Retry(func() error {
		v, err := c.look(ctx, name)
		if err != nil {
			return err
		}
		return change(v)
	})
}

// substance leaves out what makes no difference to a task's work.
func substance(t api.Task) api.Task {
	t.Description, t.WaitFor, t.ForceDestroy, t.DesiredState = "", "", false, ""
	return t
}

func (c tasks) Put(ctx context.Context, name string, written api.Task, w Write) (record store.Record[api.Task], warnings api.Findings, err error) {
	if err := schedule.ValidateTask(written).Err(); err != nil {
		return record, nil, err
	}
	secure := false
	err = c.locked(ctx, name, func(v view) error {
		identical := v.entry.Exists() && same(written, v.Definition)
		if err := w.allows("task", name, v.ETag, identical); err != nil {
			return err
		}
		next := v.Task
		if next.Definition, next.Override = written, ""; !identical {
			next.ETag = rand.Text()
		}
		if w.Instance != "" {
			next.Instance = w.Instance
		}
		if err := c.admitTask(ctx, v, &next); err != nil {
			return err
		}
		record = next.Record
		secure = written.StartFrom != nil && written.StartFrom.Now != nil && !same(written.StartFrom, v.Definition.StartFrom)
		release := c.moves(ctx, v, next)
		if err := c.commitTask(ctx, v, next); err != nil {
			return err
		}
		warnings = release()
		return nil
	})
	if err == nil && secure {
		// "Now" is the moment of this write. The task is stored by now, so a delay is for its status to tell.
		_ = c.settle(ctx, name)
	}
	return record, warnings, err
}

// admitTask checks a write, and gives the task a new generation if it has to restart. A write that changes nothing
// of substance asks no database unless the task is to run, so a task can be stopped, or given force_destroy, at any time.
func (c tasks) admitTask(ctx context.Context, v view, next *store.Task) error {
	edited := !v.entry.Exists() || !same(substance(v.Definition), substance(next.Definition))
	failed := v.settled() && v.state.Status == api.StatusFailed
	if failed {
		next.Orders = slices.DeleteFunc(slices.Clone(next.Orders), func(o task.Order) bool { return o.From != nil })
	}
	if v.Running() && !next.Running() {
		next.RunsDropped = next.RunsAsked
	}
	restart := edited || v.Running() != next.Running() || (failed || v.stuck()) && next.Hold == nil
	forcing := next.Definition.ForceDestroy && !v.Definition.ForceDestroy
	repairing := !edited && !forcing && next.Running()
	if repairing && !restart {
		if v.state.Differences != nil && same(v.Definition, next.Definition) && v.Instance == next.Instance {
			return v.state.Differences
		}
		restart = c.inspect(ctx, v).Err() != nil
	}
	if edited || repairing && restart {
		set, err := c.Store.Load(ctx, next.Definition)
		if err != nil {
			return err
		}
		if err := c.references(ctx, v, next.Definition); err != nil {
			return err
		}
		v.Orders = next.Orders
		if err := c.check(ctx, v, next.Definition, set).Err(); err != nil {
			return err
		}
	}
	if restart {
		next.Generation = rand.Text()
	}
	return nil
}

// check runs the engine's checks on a task in place of the stored one.
func (c *Control) check(ctx context.Context, v view, t api.Task, set definition.Set) api.Findings {
	spec, err := set.Resolve(t, c.secrets)
	if err != nil {
		return supervisor.Explain(err)
	}
	spec.Orders, spec.Memory = v.PendingOrders(v.state), v.state.Memory
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	findings, err := c.engine.Plan(ctx, spec)
	return append(findings, supervisor.Explain(err)...)
}

// references checks what a task needs of the other definitions. It may keep a deleted connection, but not take one up.
func (c *Control) references(ctx context.Context, v view, t api.Task) error {
	set, err := c.Store.Load(ctx, t)
	if err != nil {
		return err
	}
	connections, err := c.Store.Connections.Map(ctx)
	if err != nil {
		return err
	}
	for name, record := range connections {
		if record.Deleted && name != v.Definition.Source && name != v.Definition.Target {
			delete(set.Connections, name)
		}
	}
	if findings := set.Missing(t); findings != nil {
		return findings
	}
	findings, err := c.routes(ctx, t, set, connections)
	return errors.Join(err, findings.Err())
}

// commitTask stores a task if its references still hold: the checks of the databases may have taken a while.
func (c tasks) commitTask(ctx context.Context, v view, next store.Task) error {
	s, name := c.Store, next.Definition.Name
	edited := !same(substance(v.Definition), substance(next.Definition))
	if edited && v.state.Differences != nil {
		if err := c.forgetDifferences(ctx, name); err != nil {
			return err
		}
	}
	return store.Retry(func() error {
		entry, err := s.Tasks.Get(ctx, name)
		if err != nil {
			return err
		}
		steps := []store.Step{s.Tasks.Unchanged(entry), s.Tasks.Put(name, next)}
		if edited {
			if err := c.references(ctx, v, next.Definition); err != nil {
				return err
			}
			steps = append(steps, s.Tasks.Quiet(entry.Read), s.Unswept(entry.Read))
		}
		if !entry.Exists() {
			steps = append(steps, s.States.Put(name, store.State{}))
		}
		return s.Commit(ctx, steps...)
	})
}

// moves returns what is to be done once a write is stored: a task that now reads another database must not go on
// holding the log of the old one. The old connection is resolved beforehand, while the task still keeps it.
// The warnings say what is left there.
func (c tasks) moves(ctx context.Context, v view, next store.Task) func() api.Findings {
	moved := map[api.Direction]bool{
		api.Forward: v.Definition.Source != next.Definition.Source, api.Reverse: v.Definition.Target != next.Definition.Target,
	}
	maps.DeleteFunc(moved, func(d api.Direction, differs bool) bool { return !differs || v.state.Memory.Captures[d] == "" })
	if len(moved) == 0 {
		return func() api.Findings { return nil }
	}
	old, unresolved := c.spec(ctx, v)
	return func() (warnings api.Findings) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkTimeout)
		defer cancel()
		name := next.Definition.Name
		spec, err := c.Store.Spec(ctx, next, v.state, c.secrets)
		err = errors.Join(unresolved, err, c.poll(ctx, name, func(v view) (bool, error) { return v.settled(), nil }))
		for direction := range moved {
			failure := err
			if failure == nil {
				failure = c.engine.Abandon(ctx, old, spec, direction)
			}
			if cleanup := v.state.Memory.Cleanups[direction]; failure != nil && cleanup != "" {
				left := api.Finding{
					Code: api.CodeLeftBehind, Warning: true,
					Message: fmt.Sprintf("task %q could not release the log of its earlier database: %v", name, failure),
					Remedy:  "Unless the new connection leads to the same database: " + cleanup,
				}
				c.Supervisor.Log.Warn("the task's earlier database may still keep log for it", "task", name, "error", left)
				warnings = append(warnings, left)
			}
		}
		return warnings
	}
}

// forgetDifferences is for when tables may be loaded anew. The next scheduled verification finds what remains.
func (c *Control) forgetDifferences(ctx context.Context, name string) error {
	return c.Store.UpdateState(ctx, name, func(s *store.State) { s.Differences = nil })
}

// Delete stops the task, cleans up its databases and removes it. If that is refused, the task stays, stopped.
func (c tasks) Delete(ctx context.Context, name string, w Write) (warnings api.Findings, err error) {
	err = c.locked(ctx, name, func(v view) error {
		if warnings = w.spares("task", name, v.Instance); warnings != nil || !v.entry.Exists() {
			return nil
		}
		if err := w.allows("task", name, v.ETag, false); err != nil {
			return err
		}
		force := w.Force || v.Definition.ForceDestroy
		if v.Hold != nil && v.Hold.Reason != cutoverReason && !force {
			refusal := held(v, false)
			refusal.Remedy = "Destroying or replacing it would give up its log position. Run `rowsync resume " + name + "` first, or apply force_destroy."
			return refusal
		}
		// From here on a client that goes away must not leave the work half done.
		ctx := context.WithoutCancel(ctx)
		stop(&v.Task)
		if err := c.Store.Commit(ctx, c.Store.Tasks.Unchanged(v.entry), c.Store.Tasks.Put(name, v.Task)); err != nil {
			return err
		}
		if err := c.destroy(ctx, name, force); err != nil {
			left := api.Finding{Code: api.CodeLeftBehind, Message: fmt.Sprintf("task %q could not be cleaned up: %v", name, err)}
			for _, cleanup := range v.state.Memory.Cleanups {
				if !strings.Contains(left.Message, cleanup) {
					left.Message += "\nUnless it is gone by now: " + cleanup
				}
			}
			if left.Warning = force; !force {
				left.Remedy = "The task is stopped. Destroy it again once the cause is fixed, or with force_destroy."
				return left
			}
			warnings = api.Findings{left}
		} else if v.state.Memory.Yielded() {
			warnings = api.Findings{{
				Code: api.CodeTakenOver, Warning: true, Remedy: "Destroy it there too, to release the source's log.",
				Message: fmt.Sprintf("another runtime has taken task %q over, and keeps its checkpoint and its place in the log", name),
			}}
		}
		s := c.Store
		return s.Commit(ctx, s.Tasks.Delete(name), s.States.Delete(name), s.Runs.Delete(name), s.Owners.Delete(name))
	})
	return warnings, err
}

func (c tasks) destroy(ctx context.Context, name string, force bool) error {
	if err := c.settle(ctx, name); err != nil {
		return err
	}
	v, err := c.find(ctx, name)
	if err != nil {
		return err
	}
	set, err := c.Store.Load(ctx, v.Definition)
	if err != nil {
		return err
	}
	// A mask key that has gone from the secrets folder is no reason to leave a slot behind.
	for ref, mapping := range set.Mappings {
		mapping.MaskKeySecret = ""
		set.Mappings[ref] = mapping
	}
	// Nor is the password of one database a reason to leave the other as it is, if the task goes either way.
	spec, err := set.Resolve(v.Definition, c.secrets)
	if err != nil && (!force || !supervisor.Has(supervisor.Explain(err), api.CodeSecret)) {
		return err
	}
	spec.Memory, spec.Task.ForceDestroy = v.state.Memory, force
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	return c.engine.Destroy(ctx, spec)
}
