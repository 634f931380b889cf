package supervisor

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/task"
	"github.com/rowsync/terraform-provider-rowsync/runtime/store"
)

const (
	// A working task restarts once its edits have paused this long. An edit of a connection waits longer, because
	// in an apply more of them, and one of the task, tend to follow.
	taskQuiet       = 200 * time.Millisecond
	connectionQuiet = time.Second
	// maxQuiet keeps a steady flow of edits from putting the restart off for ever.
	maxQuiet = 10 * time.Second
	// finalSave is the time that a task which is ending has to record how far it came.
	finalSave = 3 * time.Second
)

// assignment is a task as a node should run it.
type assignment struct {
	store.Task
	version string
}

// surroundings is what a unit needs of its node.
type surroundings struct {
	engine Engine
	slots  *semaphore.Weighted
	// joined tells the runs that fell due while this node was up from those that it could not have started.
	joined  time.Time
	log     *slog.Logger
	save    func(context.Context, func(*store.State), ...api.Run) (store.State, error)
	resolve func(context.Context, store.Task, store.State) (task.Spec, error)
}

// unit is a task on the node that owns it. It runs one job at a time, and a new one for each version.
type unit struct {
	surroundings
	cancel context.CancelFunc
	// edited wakes the unit, and asked the batch job.
	edited, asked signal
	// saving keeps the copy of the state in the order of the writes.
	saving sync.Mutex

	mu     sync.Mutex
	latest assignment
	state  store.State
	job    *job
	meter  meter
}

// job is the work on one version of a task.
type job struct {
	*unit
	assignment
	ctx context.Context
	// databases is held by whatever must not overlap: an attempt, a run, a verification with no stream.
	databases *semaphore.Weighted
	// guests are the calls in progress, and attempt is the runner at work. The unit's mutex guards both.
	guests  int
	attempt *attempt
	left    sync.WaitGroup
}

func newUnit(a assignment, around surroundings) *unit {
	return &unit{surroundings: around, latest: a, edited: newSignal(), asked: newSignal()}
}

func (u *unit) assign(a assignment) {
	u.mu.Lock()
	edited, asked := a.version != u.latest.version, a.RunsAsked != u.latest.RunsAsked
	u.latest = a
	u.mu.Unlock()
	if edited {
		u.edited.raise()
	}
	if asked {
		u.asked.raise()
	}
}

func (u *unit) current() (assignment, store.State) {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.latest, u.state
}

// movable reports whether a handover would lose no work.
func (u *unit) movable() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.state.Status != api.StatusLoading && u.state.Status != api.StatusStarting && (u.job == nil || u.job.guests == 0)
}

func (u *unit) run(ctx context.Context) {
	for ctx.Err() == nil {
		a, _ := u.current()
		jobCtx, cancel := context.WithCancel(ctx)
		j := &job{unit: u, assignment: a, ctx: jobCtx, databases: semaphore.NewWeighted(1)}
		j.left.Go(j.work)
		u.awaitEdit(ctx, a)
		u.mu.Lock()
		cancel()
		u.job = nil
		u.mu.Unlock()
		j.left.Wait()
	}
}

// awaitEdit returns when the job of an assignment should give way to that of a newer one.
func (u *unit) awaitEdit(ctx context.Context, running assignment) {
	var quiet, limit <-chan time.Time
	for {
		select {
		case <-u.edited:
		case <-quiet:
			return
		case <-limit:
			return
		case <-ctx.Done():
			return
		}
		switch latest, state := u.current(); {
		case latest.version == running.version:
			continue
		case !latest.Running() || !running.Running() || state.Status == api.StatusFailed:
			return
		case latest.Generation == running.Generation:
			quiet = time.After(connectionQuiet)
		default:
			quiet = time.After(taskQuiet)
		}
		if limit == nil {
			limit = time.After(maxQuiet)
		}
	}
}

// update edits the stored state. It outlasts an outage of the store, and fails only when the work should end.
func (u *unit) update(ctx context.Context, edit func(*store.State), runs ...api.Run) error {
	u.saving.Lock()
	defer u.saving.Unlock()
	for {
		state, err := u.save(ctx, edit, runs...)
		if err == nil {
			u.mu.Lock()
			defer u.mu.Unlock()
			if state.Status != u.state.Status {
				u.log.Info("status", "status", state.Status)
			}
			u.state = state
			return nil
		}
		if errors.Is(err, store.ErrNotOwner) {
			u.cancel()
			return err
		}
		if ctx.Err() != nil {
			return err
		}
		u.log.Warn("could not save the task's state", "error", err)
		sleep(ctx, time.Second)
	}
}

// finish is update for what must be recorded although the job is ending.
func (j *job) finish(edit func(*store.State), runs ...api.Run) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(j.ctx))
	defer cancel()
	defer context.AfterFunc(j.ctx, func() { time.AfterFunc(finalSave, cancel) })()
	_ = j.update(ctx, edit, runs...)
}

func setStatus(state *store.State, status api.Status, cause error) {
	if state.Status != status {
		state.Since = time.Now()
	}
	state.Status, state.Error = status, abridge(Explain(cause))
}

func (j *job) setStatus(status api.Status, cause error) {
	if _, state := j.current(); state.Status != status || state.Error != nil || cause != nil {
		_ = j.update(j.ctx, func(s *store.State) { setStatus(s, status, cause) })
	}
}

func (j *job) work() {
	if j.update(j.ctx, j.begin) != nil {
		return
	}
	j.mu.Lock()
	if j.ctx.Err() == nil {
		j.job = j
	}
	failed := j.state.Status == api.StatusFailed
	j.mu.Unlock()

	j.left.Go(j.measure)
	j.left.Go(j.verifyOnSchedule)
	if j.Definition.Mode.Batch() {
		j.batches()
		return
	}
	j.left.Go(j.watchLog)
	switch {
	case failed:
	case j.Running():
		j.persist(j.stream)
	case j.mustSecure():
		j.persist(j.secure)
	}
}

// begin takes the state over. A failure stands until the task is written or resumed, also on another node.
func (j *job) begin(state *store.State) {
	fresh := state.Version != j.version
	if fresh && j.Definition.Mode.Batch() && state.Owed == nil {
		state.Owed = &store.Owed{Kind: task.Outstanding, Trigger: api.TriggerDefinition}
	}
	if state.Status == api.StatusStreaming && state.Matched.IsZero() {
		state.Matched = time.Now() // The last node ended without a word.
	}
	switch {
	case !fresh && (state.Status == api.StatusFailed || state.Status == api.StatusStopped):
	case j.Running() || j.mustSecure():
		setStatus(state, api.StatusStarting, nil)
	default:
		setStatus(state, api.StatusStopped, nil)
	}
	state.Version = j.version
}
