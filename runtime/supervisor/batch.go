package supervisor

import (
	"context"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/task"
	"github.com/rowsync/terraform-provider-rowsync/runtime/store"
)

// maxRunError bounds each entry of the history, so that all of it fits in one value.
const maxRunError = 1000

// batchJob does the runs of a task one after the other, so that they never overlap.
type batchJob struct {
	*job
	calendar *calendar
	pauses   *backoff.ExponentialBackOff
}

// pick is a run that can start.
type pick struct {
	store.Owed
	// asked is the count of requests that the run answers, or zero.
	asked int64
}

func (j *job) batches() {
	_, state := j.current()
	b := &batchJob{j, j.calendar(j.Definition.Schedule, state.Runs, api.TriggerSchedule), newPauses()}
	b.catchUp(false)
	for j.ctx.Err() == nil {
		if b.calendar.isDue() {
			b.catchUp(false)
		}
		if _, wait, ok := b.pick(); ok {
			b.queue()
		} else {
			b.rest()
			j.nap(j.asked, wait, b.calendar.next())
		}
	}
}

// catchUp stores what has fallen due along with the cursor, before anything runs: so each time fires once.
func (b *batchJob) catchUp(busy bool) {
	d := b.calendar.advance(b.joined, busy)
	_ = b.update(b.ctx, func(s *store.State) { b.owe(s, d) }, d.skipped...)
}

func (b *batchJob) owe(s *store.State, d due) {
	if s.Runs = b.calendar.cursor; !d.run {
		return
	}
	owed := store.Owed{Kind: task.Regular, Trigger: api.TriggerSchedule}
	if d.full || s.Owed != nil && s.Owed.Kind == task.Rebuild {
		owed.Kind = task.Rebuild
	}
	if s.Owed = &owed; s.Status != api.StatusRetrying {
		setStatus(s, api.StatusQueued, nil)
	}
}

// pick returns the next run, or the time at which one that is owed may start. What an operator asks for does not
// wait for an exclusion window to end.
func (b *batchJob) pick() (p pick, wait time.Time, ok bool) {
	latest, state := b.current()
	if latest.version == b.version && latest.RunAsked(state) {
		p = pick{store.Owed{Kind: task.Regular, Trigger: api.TriggerManual}, latest.RunsAsked}
		if latest.RebuildAsked > max(state.RunsDone, latest.RunsDropped) {
			p.Kind = task.Rebuild
		}
		return p, wait, true
	}
	if state.Owed == nil || !b.Running() || state.Status == api.StatusFailed {
		return p, wait, false
	}
	now := time.Now()
	wait = b.calendar.allowed(now)
	return pick{Owed: *state.Owed}, wait, !wait.After(now) || len(b.PendingOrders(state)) > 0
}

func (b *batchJob) restingStatus(state *store.State) api.Status {
	switch {
	case !b.Running():
		return api.StatusStopped
	case state.Owed != nil || !b.calendar.next().IsZero():
		return api.StatusScheduled
	}
	return api.StatusCompleted
}

func (b *batchJob) rest() {
	if _, state := b.current(); state.Status != api.StatusFailed {
		b.setStatus(b.restingStatus(&state), nil)
	}
}

// queue waits for the node to have room, and makes one attempt at the run that is next by then.
func (b *batchJob) queue() {
	if _, state := b.current(); state.Status != api.StatusRetrying {
		b.setStatus(api.StatusQueued, nil)
	}
	var pause time.Duration
	_ = b.inTurn(true, func() error {
		if b.calendar.isDue() {
			b.catchUpWaiting()
		}
		if p, _, ok := b.pick(); ok {
			pause = b.attemptRun(p)
		}
		return nil
	})
	sleep(b.ctx, pause)
}

// catchUpWaiting deals with what fell due in the queue. The run that is about to start stands in for it.
func (b *batchJob) catchUpWaiting() {
	if _, state := b.current(); state.Owed != nil && state.Owed.Kind == task.Outstanding {
		_ = b.update(b.ctx, func(s *store.State) { s.Owed = &store.Owed{Kind: task.Regular, Trigger: s.Owed.Trigger} })
	}
	b.catchUp(true)
}

// inTurn does work within one of the node's slots, and if alone is set, while the task does nothing else.
func (j *job) inTurn(alone bool, work func() error) error {
	if alone {
		if err := j.databases.Acquire(j.ctx, 1); err != nil {
			return err
		}
		defer j.databases.Release(1)
	}
	if err := j.slots.Acquire(j.ctx, 1); err != nil {
		return err
	}
	defer j.slots.Release(1)
	return work()
}

// attemptRun returns the pause before the next attempt.
func (b *batchJob) attemptRun(p pick) time.Duration {
	began := time.Now()
	if _, state := b.current(); state.Status != api.StatusRetrying {
		b.setStatus(api.StatusLoading, nil)
	}
	report := func(status api.Status) {
		if status == api.StatusLoading {
			b.setStatus(status, nil)
		}
	}
	var result task.RunResult
	err := b.withRunner(report, func(ctx context.Context, runner Runner) (err error) {
		result, err = runner.Batch(ctx, p.Kind)
		return err
	})
	run := newRun(began, p.Trigger, result.Rows, err)
	run.Full = result.Full || p.Kind == task.Rebuild
	switch {
	case err != nil && b.ctx.Err() != nil:
		run.Outcome, run.Error = api.RunInterrupted, ""
		b.finish(func(*store.State) {}, run)
	case err != nil && passes(err):
		if b.calendar.isDue() {
			b.catchUpWaiting()
		}
		return b.retry(err, began, b.pauses)
	case err == nil && result.Idle:
		b.conclude(p, nil)
	default:
		b.conclude(p, err, run)
	}
	return 0
}

// conclude records the end of a run together with the status that follows, so that no waiter sees a gap.
func (b *batchJob) conclude(p pick, cause error, runs ...api.Run) {
	b.pauses.Reset()
	if cause != nil {
		b.log.Error("the run failed", "error", cause)
	}
	d := b.calendar.advance(b.joined, true)
	b.finish(func(s *store.State) {
		s.RunsDone = max(s.RunsDone, p.asked)
		// A failed run is done again when the task is next written, but failed SQL needs no new load.
		if cause != nil && !Has(Explain(cause), api.CodePostSQL) {
			if s.Owed == nil || s.Owed.Kind < p.Kind {
				s.Owed = &p.Owed
			}
		} else if s.Owed != nil && s.Owed.Kind <= p.Kind {
			s.Owed = nil
		}
		switch {
		case cause != nil:
			setStatus(s, api.StatusFailed, cause)
		case s.Owed != nil && b.Running():
			setStatus(s, api.StatusQueued, nil)
		default:
			setStatus(s, b.restingStatus(s), nil)
		}
		b.owe(s, d)
	}, append(d.skipped, runs...)...)
}

func newRun(began time.Time, trigger api.Trigger, rows int64, cause error) api.Run {
	run := api.Run{Time: began, Trigger: trigger, Outcome: api.RunSucceeded, Rows: rows, DurationSeconds: time.Since(began).Seconds()}
	if cause != nil {
		findings := Explain(cause)
		// The code decides who may read the whole text.
		telling := max(slices.IndexFunc(findings, func(f api.Finding) bool { return f.Code.QuotesRows() }), 0)
		run.Outcome, run.Code, run.Error = api.RunFailed, findings[telling].Code, clip(findings.Error(), maxRunError)
	}
	return run
}
