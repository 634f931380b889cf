// Package control holds the operations of the API: writing definitions, planning, run control and status.
//
// An operation that is refused returns an api.Finding or api.Findings.
package control

import (
	"context"
	"fmt"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/definition"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/task"
	"github.com/rowsync/terraform-provider-rowsync/runtime/store"
	"github.com/rowsync/terraform-provider-rowsync/runtime/supervisor"
)

const (
	loginTimeout = 15 * time.Second
	checkTimeout = 2 * time.Minute
	// settleTimeout is how long a stop or a delete waits for a task's node to act.
	settleTimeout = time.Minute
)

// Engine is the part of task.Engine that needs no running task.
type Engine interface {
	Login(context.Context, connector.Config) (connector.Info, error)
	Plan(context.Context, task.Spec) (api.Findings, error)
	Drift(context.Context, task.Spec) (api.Findings, error)
	Destroy(context.Context, task.Spec) error
	Abandon(ctx context.Context, old, next task.Spec, direction api.Direction) error
	Tables(ctx context.Context, config connector.Config, schema, glob string) ([]api.TableInfo, error)
	Rejects(context.Context, task.Spec, func(api.Reject) error) error
	Conflicts(context.Context, task.Spec, func(api.Conflict) error) error
}

// Control is safe for concurrent use, also with the Control of other nodes.
type Control struct {
	Connections Collection[api.Connection]
	Mappings    Collection[api.TableMapping]
	Rules       Collection[api.ConflictRule]
	Tasks       Collection[api.Task]
	Store       *store.Store
	Supervisor  *supervisor.Supervisor

	engine  Engine
	secrets definition.SecretsDir
}

// Collection holds the definitions of one kind. What it returns has no secrets.
type Collection[T any] interface {
	List(ctx context.Context) ([]T, error)
	Get(ctx context.Context, name string) (store.Record[T], error)
	Put(ctx context.Context, name string, definition T, w Write) (record store.Record[T], warnings api.Findings, err error)
	Delete(ctx context.Context, name string, w Write) (warnings api.Findings, err error)
}

// New returns the operations of a node.
func New(node *supervisor.Supervisor, engine Engine) *Control {
	s := node.Store
	c := &Control{Store: s, Supervisor: node, engine: engine, secrets: node.Secrets}
	c.Connections = parts[api.Connection]{c, "connection", s.Connections, c.admitConnection}
	c.Mappings = parts[api.TableMapping]{c, "table mapping", s.Mappings, c.admitMapping}
	c.Rules = parts[api.ConflictRule]{c, "conflict rule", s.Rules, c.admitRule}
	c.Tasks = tasks{c}
	return c
}

func notFound(kind, name string) error {
	return api.Finding{Code: api.CodeNotFound, Message: fmt.Sprintf("there is no %s %.200q", kind, name), Remedy: "Check the name, and that the apply has succeeded."}
}

func wrongState(remedy, format string, args ...any) error {
	return api.Finding{Code: api.CodeWrongState, Message: fmt.Sprintf(format, args...), Remedy: remedy}
}

// view is a task with all that the store knows about it.
type view struct {
	store.Task
	entry       store.Entry[store.Task]
	state       store.State
	connections map[string]store.Record[api.Connection]
	owner       string
}

// look returns a view, also of a task that does not exist.
func (c *Control) look(ctx context.Context, name string) (v view, err error) {
	if v.entry, err = c.Store.Tasks.Get(ctx, name); err != nil || !v.entry.Exists() {
		return v, err
	}
	v.Task = v.entry.Value
	if v.connections, err = c.Store.Connections.Some(ctx, v.Definition.Source, v.Definition.Target); err != nil {
		return v, err
	}
	owner, err := c.Store.Owners.Get(ctx, name)
	if err != nil {
		return v, err
	}
	state, err := c.Store.States.Get(ctx, name)
	v.owner, v.state = owner.Value, state.Value
	return v, err
}

func (c *Control) find(ctx context.Context, name string) (view, error) {
	v, err := c.look(ctx, name)
	if err == nil && !v.entry.Exists() {
		err = notFound("task", name)
	}
	return v, err
}

func (v view) version() string { return v.Version(v.connections) }

// settled reports whether the state is about the task as it is now.
func (v view) settled() bool { return v.state.Version == v.version() }

// status is the stored one only while that is still true.
func (v view) status() api.Status {
	switch stored := v.state.Status; {
	case !v.settled() && !v.Running() && stored != "":
		return stored // It has yet to stop.
	case !v.settled(), v.owner == "" && (stored == api.StatusLoading || stored == api.StatusStreaming):
		return api.StatusStarting
	case v.RunAsked(v.state) && stored != api.StatusLoading && stored != api.StatusRetrying:
		return api.StatusQueued
	default:
		return stored
	}
}

func (c *Control) spec(ctx context.Context, v view) (task.Spec, error) {
	return c.Store.Spec(ctx, v.Task, v.state, c.secrets)
}

// poll looks at a task until the function is done with it.
func (c *Control) poll(ctx context.Context, name string, done func(view) (bool, error)) error {
	for pause := 5 * time.Millisecond; ; pause = min(pause+pause/8, 100*time.Millisecond) {
		v, err := c.find(ctx, name)
		if err != nil {
			return err
		}
		if ok, err := done(v); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

// settle waits until the task's node has ended the runner of any earlier version, and has got past starting.
func (c *Control) settle(ctx context.Context, name string) error {
	limited, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	err := c.poll(limited, name, func(v view) (bool, error) { return v.settled() && v.state.Status != api.StatusStarting, nil })
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		return wrongState("It will as soon as it can; see `rowsync status` and the runtime's log.", "task %q has not stopped within %s", name, settleTimeout)
	}
	return err
}
