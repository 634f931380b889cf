package task

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/check"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
)

// ends are a task's two databases.
type ends struct {
	source, target               connector.Database
	sourceAddress, targetAddress string
}

// sideError is an error in reaching one end of a task.
type sideError struct {
	side string
	err  error
}

func (e sideError) Error() string { return "connecting to the " + e.side + ": " + e.err.Error() }
func (e sideError) Unwrap() error { return e.err }

func (e Engine) open(ctx context.Context, side string, config connector.Config) (connector.Database, error) {
	driver := e.Drivers[config.Engine]
	if driver == nil {
		return nil, api.Finding{Code: api.CodeUnsupported, Attribute: side, Message: fmt.Sprintf("this runtime has no %q engine", config.Engine)}
	}
	db, err := driver(ctx, config)
	if err != nil {
		return nil, sideError{side, err}
	}
	return db, nil
}

func (e Engine) openEnds(ctx context.Context, spec Spec) (both ends, err error) {
	address := func(c connector.Config) string { return fmt.Sprint(strings.ToLower(c.Host), ":", c.Port) }
	both.sourceAddress, both.targetAddress = address(spec.Source), address(spec.Target)
	var target errgroup.Group
	target.Go(connector.Guard(func() (err error) {
		both.target, err = e.open(ctx, "target", spec.Target)
		return err
	}))
	both.source, err = e.open(ctx, "source", spec.Source)
	if err = cmp.Or(err, target.Wait()); err != nil {
		both.close()
	}
	return both, err
}

func (e ends) close() {
	for _, db := range []connector.Database{e.source, e.target} {
		if db != nil {
			db.Close()
		}
	}
}

// flow is one direction of a task, with a session on the database that it writes.
type flow struct {
	ends
	direction api.Direction
	name      string
	// owner labels the sessions of a flow that may write.
	owner   string
	session connector.Session
	ledger  *ledger.Ledger
	state   *ledger.State
	outline *check.Outline
	// used are the digests of the triggers and orders that the outline answers.
	used []string
}

func ledgerName(task string, direction api.Direction) string {
	if direction == api.Reverse {
		return task + "/reverse"
	}
	return task
}

// openFlow opens a direction's ledger for reading, or as its owner.
func openFlow(ctx context.Context, both ends, task string, direction api.Direction, own bool) (f *flow, err error) {
	if direction == api.Reverse {
		both = ends{both.target, both.source, both.targetAddress, both.sourceAddress}
	}
	f = &flow{ends: both, direction: direction, name: ledgerName(task, direction)}
	if own {
		f.owner = ledger.Digest(f.target.Info().Identity, f.name)
	}
	if f.session, err = f.target.Session(ctx, f.owner); err != nil {
		return nil, err
	}
	if f.ledger, err = ledger.Open(ctx, f.target, f.session, f.name); err != nil {
		f.session.Close()
		return nil, err
	}
	return f, nil
}

// flows are the directions of a task, forward first.
type flows []*flow

func openFlows(ctx context.Context, both ends, task api.Task, own bool) (all flows, err error) {
	directions := []api.Direction{api.Forward}
	if task.Bidirectional {
		directions = append(directions, api.Reverse)
	}
	for _, direction := range directions {
		f, err := openFlow(ctx, both, task.Name, direction, own)
		if err != nil {
			all.close()
			return nil, err
		}
		all = append(all, f)
	}
	return all, nil
}

func (fs flows) close() {
	for _, f := range fs {
		f.session.Close()
	}
}

// survey reads the state of a direction and compares it with the task. The forward one comes first.
func (fs flows) survey(ctx context.Context, i int, spec Spec) (err error) {
	f := fs[i]
	if f.state, err = f.ledger.State(ctx, f.session); err != nil {
		return err
	}
	input := check.Flow{
		Name: f.name, Task: spec.Task, Mappings: spec.Mappings, Rules: spec.Rules,
		Source: f.source, Target: f.target, Reader: f.session, State: f.state, Checkpoint: f.ledger.Checkpoint,
	}
	if input.Asked, f.used, err = asked(spec, f.direction, f.state.Task); err != nil {
		return err
	}
	if len(fs) > 1 {
		input.Notes = fs[1-i].ledger.NotesTable()
	}
	if i > 0 {
		input.Forward = fs[0].outline
	}
	if f.outline, err = check.Survey(ctx, input); err != nil {
		return err
	}
	if i == 0 && !f.state.Exists && spec.Memory.Captures[api.Forward] != "" && !reloadsAnew(spec) {
		f.outline.Findings = slices.Insert(f.outline.Findings, 0, api.Finding{
			Code: api.CodeWrongServer, Attribute: "target", Message: "the target has no checkpoint of this task: it is another database, or it was emptied or restored",
			Remedy: "Point the connection at the right database, or load this one with a new reload_trigger or `rowsync reload`.",
		})
	}
	return nil
}

// check surveys a direction, and fails with what stands in its way.
func (fs flows) check(ctx context.Context, i int, spec Spec) error {
	if err := fs.survey(ctx, i, spec); err != nil {
		return err
	}
	return fs[i].outline.Findings.Err()
}

// reloadsAnew reports whether a whole reload was asked for since the task last started.
func reloadsAnew(spec Spec) bool {
	return spec.Task.ReloadTrigger != spec.Memory.Trigger || slices.ContainsFunc(spec.Orders, func(o Order) bool {
		return o.From == nil && o.Table == "" && !slices.Contains(spec.Memory.Done, o.ID)
	})
}
