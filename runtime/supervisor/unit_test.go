package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/task"
	"github.com/rowsync/terraform-provider-rowsync/runtime/store"
)

// bench runs one task on a fake clock, which starts at midnight on a Saturday. It stands in for the store and the
// engine, whose sockets would keep that clock from moving.
type bench struct {
	Runner
	t     *testing.T
	slots *semaphore.Weighted
	a     assignment
	unit  *unit
	stop  func()
	takes time.Duration

	mu       sync.Mutex
	state    store.State
	history  []api.Run
	started  []string
	failures []error
	differs  bool
	measured int
	report   func(api.Status)
}

func newBench(t *testing.T, definition api.Task) *bench {
	b := &bench{t: t, slots: semaphore.NewWeighted(1), takes: time.Minute, stop: func() {}}
	b.a.Definition, b.a.version = definition, "1"
	t.Cleanup(func() { b.stop() })
	return b
}

func (b *bench) boot() {
	b.unit = newUnit(b.a, surroundings{
		engine: b, slots: b.slots, joined: time.Now(), log: slog.New(slog.DiscardHandler),
		resolve: func(context.Context, store.Task, store.State) (task.Spec, error) { return task.Spec{}, nil },
		save: func(_ context.Context, edit func(*store.State), runs ...api.Run) (store.State, error) {
			b.mu.Lock()
			defer b.mu.Unlock()
			edit(&b.state)
			b.history = append(b.history, runs...)
			return b.state, nil
		},
	})
	ctx, cancel := context.WithCancel(b.t.Context())
	var running sync.WaitGroup
	running.Go(func() { b.unit.run(ctx) })
	b.stop = func() { cancel(); running.Wait() }
	synctest.Wait()
}

func (b *bench) edit(generation bool) {
	if b.a.version += "+"; generation {
		b.a.Generation += "+"
	}
	b.unit.assign(b.a)
}

func (b *bench) until(clock string) {
	at, _ := time.Parse("2006-01-02 15:04", "2000-01-01 "+clock)
	// The fake clock does not order the test's reads before the unit's next writes, as the lock does.
	b.mu.Lock()
	pause := time.Until(at)
	b.mu.Unlock()
	time.Sleep(pause)
	synctest.Wait()
}

func (b *bench) expect(status api.Status, started string) {
	b.t.Helper()
	synctest.Wait()
	if got := strings.Join(b.started, ", "); got != started || b.state.Status != status {
		b.t.Fatalf("%s after [%s], want %s after [%s]", b.state.Status, got, status, started)
	}
}

func (b *bench) expectHistory(outcome api.Outcome, want string) {
	b.t.Helper()
	var times []string
	for _, run := range b.history {
		if run.Outcome == outcome {
			times = append(times, run.Time.UTC().Format("15:04"))
		}
	}
	if got := strings.Join(times, " "); got != want {
		b.t.Fatalf("%s at [%s], want [%s]", outcome, got, want)
	}
}

func (b *bench) begin(what string) (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.started = append(b.started, time.Now().UTC().Format("15:04 ")+what)
	if len(b.failures) > 0 {
		err, b.failures = b.failures[0], b.failures[1:]
	}
	return err
}

func (b *bench) Start(_ task.Spec, host task.Host) Runner           { b.report = host.Report; return b }
func (b *bench) Secure(context.Context, task.Spec, task.Host) error { return b.begin("secure") }
func (b *bench) Progress() api.Progress                             { return api.Progress{RowsApplied: 1} }
func (b *bench) LimitLog(context.Context, task.Spec) (int64, api.Findings, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.measured++
	return 42, api.Findings{{Code: api.CodeRetainedLog, Warning: true}}, nil
}

func (b *bench) Stream(ctx context.Context) error {
	if err := b.begin("stream"); err != nil {
		return err
	}
	b.report(api.StatusStreaming)
	<-ctx.Done()
	return nil
}

func (b *bench) Batch(ctx context.Context, kind task.RunKind) (task.RunResult, error) {
	if err := b.begin([]string{"owed", "regular", "rebuild"}[kind]); err != nil {
		return task.RunResult{}, err
	}
	sleep(ctx, b.takes)
	return task.RunResult{Rows: 7}, ctx.Err()
}

func (b *bench) Verify(_ context.Context, _ task.VerifyOptions, each func(api.Verification) error) error {
	v := api.Verification{Table: "t"}
	err := b.begin("verify")
	if b.differs {
		v.Changed = 1
	}
	return errors.Join(err, each(v))
}

var lost = &connector.Error{Class: connector.Transient, Err: errors.New("connection lost")}

func hourly() api.Task {
	return api.Task{Mode: api.IncrementalMode, Schedule: &api.Schedule{Cron: "0 * * * *"}}
}

func TestScheduleFiresOnceAndSkipsWhatItMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, hourly())
		b.a.Definition.Schedule.FullRebuild = &api.Weekly{Days: []string{"sat"}, At: "4:00"}
		b.boot()
		b.until("01:02")
		b.stop()
		b.boot()
		b.until("01:30")
		b.stop()
		b.until("03:00")
		time.Sleep(time.Second)
		b.boot()
		b.until("04:30")
		b.expect(api.StatusScheduled, "00:00 owed, 01:00 regular, 04:00 rebuild")
		b.expectHistory(api.RunSkipped, "02:00 03:00")
	})
}

func TestRunsNeverOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, hourly())
		b.takes, b.a.Definition.Schedule.FullRebuild = 90*time.Minute, &api.Weekly{Days: []string{"sat"}, At: "3:15"}
		b.boot()
		b.until("03:45")
		b.expect(api.StatusLoading, "00:00 owed, 02:00 regular, 03:30 rebuild")
		b.expectHistory(api.RunSkipped, "01:00 03:00")
	})
}

func TestRunsDueTogetherAreQueued(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second := newBench(t, api.Task{Mode: api.FullLoad}), newBench(t, api.Task{Mode: api.FullLoad})
		second.slots = first.slots
		first.boot()
		second.boot()
		second.expect(api.StatusQueued, "")
		first.until("00:05")
		first.expect(api.StatusCompleted, "00:00 owed")
		second.expect(api.StatusCompleted, "00:01 owed")
	})
}

func TestExclusionWindowHoldsBackAllButTheOperator(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		definition := hourly()
		definition.Schedule.ExclusionWindows = []api.Window{{From: "22:00", To: "02:30"}}
		waits, asked := newBench(t, definition), newBench(t, definition)
		waits.boot()
		asked.boot()
		waits.until("01:10")
		waits.expect(api.StatusScheduled, "")
		asked.a.RunsAsked, asked.a.RebuildAsked = 2, 1
		asked.unit.assign(asked.a)
		waits.until("03:10")
		waits.expect(api.StatusScheduled, "02:30 owed, 03:00 regular")
		asked.expect(api.StatusScheduled, "01:10 rebuild, 03:00 regular")
	})
}

func TestInterruptedAndFailedRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, hourly())
		b.takes = 10 * time.Minute
		b.boot()
		b.until("01:05")
		b.stop()
		b.boot()
		b.until("01:30")
		b.expectHistory(api.RunInterrupted, "01:00")
		b.started, b.failures = nil, []error{lost, errors.New("bad row"), api.Finding{Code: api.CodePostSQL}}
		b.until("02:30")
		b.expect(api.StatusFailed, "02:00 regular, 02:00 regular")
		b.until("03:30")
		b.edit(true)
		b.until("03:50")
		b.expect(api.StatusScheduled, "02:00 regular, 02:00 regular, 03:00 regular, 03:30 owed")
		b.expectHistory(api.RunFailed, "02:00 03:00")
	})
}

func TestStoppedScheduleOwesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, hourly())
		b.boot()
		b.until("00:30")
		b.a.Override = api.Stopped
		b.edit(true)
		b.until("03:30")
		b.expect(api.StatusStopped, "00:00 owed")
		b.a.Override = ""
		b.edit(true)
		b.until("03:40")
		b.expect(api.StatusScheduled, "00:00 owed, 03:30 owed")
		b.expectHistory(api.RunSkipped, "")
	})
}

func TestStreamRetriesThenFailsForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, api.Task{})
		for range 100 {
			b.failures = append(b.failures, lost)
		}
		b.failures = append(b.failures, errors.New("gap"))
		b.boot()
		b.until("00:05")
		if r := b.unit.report(false); r.Status != api.StatusRetrying || r.Retries < 25 || r.Retries > 50 || r.Progress.LagSeconds != 300 || r.Progress.RowsApplied != r.Retries {
			t.Fatalf("after five minutes: %+v", r)
		}
		b.until("01:00")
		b.stop()
		b.started = nil
		b.boot()
		b.expect(api.StatusFailed, "")
		b.edit(false)
		b.expect(api.StatusStreaming, "01:00 stream")
	})
}

func TestBurstOfEditsIsOneRestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, api.Task{})
		b.boot()
		for range 5 {
			b.edit(false)
			time.Sleep(connectionQuiet / 2)
		}
		b.edit(true)
		b.until("00:01")
		b.expect(api.StatusStreaming, "00:00 stream, 00:00 stream")
	})
}

func TestRetainedLogIsWatched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		running := newBench(t, api.Task{})
		stopped := newBench(t, api.Task{DesiredState: api.Stopped, StartFrom: &api.StartFrom{Now: new(true)}})
		running.boot()
		stopped.boot()
		running.until("00:03")
		stopped.expect(api.StatusStopped, "00:00 secure")
		a, b := running.unit.report(false), stopped.unit.report(false)
		if got := fmt.Sprint(running.measured, a.Retained, len(a.LogFindings), stopped.measured, b.Retained, len(b.LogFindings)); got != "3 42 0 4 42 1" {
			t.Fatal(got)
		}
	})
}

func TestScheduledVerification(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, api.Task{VerifySchedule: &api.Schedule{Cron: "0 * * * *"}})
		b.differs = true
		b.boot()
		if b.until("01:30"); len(b.state.Differences) != 1 {
			t.Fatalf("the differences are %v", b.state.Differences)
		}
		b.differs = false
		if b.until("02:30"); b.state.Differences != nil {
			t.Fatalf("the differences are still %v", b.state.Differences)
		}
		b.expect(api.StatusStreaming, "00:00 stream, 01:00 verify, 02:00 verify")
	})
}

func TestAFailureOfThousandsOfTablesFitsTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		findings := slices.Repeat(api.Findings{{Code: api.CodePrivilege, Table: "shop.t", Message: strings.Repeat("x", 300)}}, 5000)
		findings = append(findings, api.Finding{Code: api.CodePostSQL, Message: strings.Repeat("é", 1<<20)})
		b := newBench(t, api.Task{})
		b.failures = []error{findings}
		b.boot()
		stored, err := json.Marshal(b.state)
		if err != nil || len(stored) > 100<<10 || b.state.Status != api.StatusFailed {
			t.Fatalf("the state is %s, of %d bytes: %v", b.state.Status, len(stored), err)
		}
		if !Has(b.state.Error, api.CodePostSQL) || !strings.Contains(b.state.Error.Error(), "and 4950 more") {
			t.Errorf("the error ends with %.200v", b.state.Error[len(b.state.Error)-2:])
		}
	})
}
