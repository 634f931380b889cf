// Package load copies tables from one snapshot of a source into a target.
package load

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/apply"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
)

// Up to groupTables new tables of less than smallBytes are loaded in one transaction.
const (
	groupTables = 50
	smallBytes  = 256 << 10
)

// Wave is a set of loads from one snapshot.
type Wave struct {
	Snapshot connector.Snapshot
	// Span is empty for a task that reads no log.
	Span connector.Span
	// Piped is set where both ends are the same engine.
	Piped bool

	Target *apply.Target
	// Open opens a session on the target.
	Open    func(context.Context) (connector.Session, error)
	Mark    connector.Mark
	Workers int
	// Limit, if set, is in rows.
	Limit *rate.Limiter
}

// Job loads one target table from the source tables that feed it, by the Method of the first.
type Job struct {
	Members []*Member
	// Unfinished is the table's design, if it still lacks its indexes.
	Unfinished *connector.Table
	// New is set if the table was just made, and so has no rows.
	New bool
	// Indexed is set once the job has built all the indexes.
	Indexed bool
}

// Member is a source table of a job. The job stores its State as Loaded, with its last rows.
type Member struct {
	Table    *apply.Table
	State    *ledger.Table
	Progress *Progress
	// Refresh produces the changes of the method of that name.
	Refresh func(ctx context.Context, write func(context.Context, []connector.Change) error) error
	// Missing is set where a Refresh deletes the rows that the source lacks.
	Missing apply.Missing
}

// Progress is how far a table's load has come.
type Progress struct {
	Rows  atomic.Int64
	State atomic.Pointer[api.TableState]
}

func (j *Job) enter(state api.TableState) {
	for _, m := range j.Members {
		m.Progress.State.Store(&state)
	}
}

// worker has a session of its own.
type worker struct {
	*Wave
	*apply.Writer
}

// unit is work for any worker.
type unit func(context.Context, worker) error

// weight estimates the work that follows a table's rows, and that only one connection can do.
func (j *Job) weight() int64 {
	table := j.Members[0].Table.Table
	return table.EstimatedBytes * int64(max(1, len(table.Indexes)))
}

// Run loads the tables, the heaviest first, so that its indexes are built while the others are copied.
func (w *Wave) Run(ctx context.Context, jobs []*Job) error {
	slices.SortStableFunc(jobs, func(a, b *Job) int { return cmp.Compare(b.weight(), a.weight()) })
	group, ctx := errgroup.WithContext(ctx)
	units := make(chan unit)
	group.Go(connector.Guard(func() error {
		defer close(units)
		return w.with(ctx, func(planner worker) error { return planner.plan(ctx, jobs, units) })
	}))
	for range w.Workers {
		group.Go(connector.Guard(func() error {
			// A worker connects only once there is work for it.
			next, ok := <-units
			if !ok {
				return nil
			}
			return w.with(ctx, func(me worker) error {
				for ; ok; next, ok = <-units {
					if err := next(ctx, me); err != nil {
						return err
					}
				}
				return nil
			})
		}))
	}
	return group.Wait()
}

func (w *Wave) with(ctx context.Context, work func(worker) error) error {
	session, err := w.Open(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	return work(worker{w, &apply.Writer{Target: w.Target, Session: session}})
}

// plan puts small new tables together where there are many, since a commit costs more than their rows.
func (w worker) plan(ctx context.Context, jobs []*Job, units chan<- unit) (err error) {
	together := min(len(jobs)/(4*w.Workers), groupTables)
	var small []*Job
	for i, job := range jobs {
		var planned []unit
		first := job.Members[0]
		if first.State.Method == ledger.Fill {
			if planned, err = w.planFill(ctx, job); err != nil {
				return err
			}
		}
		switch {
		case planned != nil:
		case job.New && first.Table.Table.EstimatedBytes < smallBytes:
			small = append(small, job)
		default:
			planned = []unit{whole(job)}
		}
		if small != nil && (len(small) >= together || i == len(jobs)-1) {
			planned, small = append(planned, whole(small...)), nil
		}
		for _, u := range planned {
			select {
			case units <- u:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}

// transact commits what work writes. If the target refuses a row, it starts again and traces each one.
func (w worker) transact(ctx context.Context, work func(*copier) error) (err error) {
	for _, tracing := range []bool{false, true} {
		c := &copier{worker: w, tracing: tracing, counted: map[*Progress]int64{}}
		if err = w.Begin(ctx, w.Mark); err == nil {
			err = work(c)
		}
		if err == nil {
			err = w.Commit(ctx, "")
		}
		if err == nil {
			return w.Full()
		}
		c.uncount()
		if !apply.Traceable(err) || w.Session.Rollback(ctx) != nil {
			break
		}
	}
	return err
}

// loaded records, in the open transaction, that the members have their rows.
func (w worker) loaded(ctx context.Context, members ...*Member) error {
	states := make([]*ledger.Table, len(members))
	for i, m := range members {
		state := *m.State
		if state.Chunks != nil {
			if err := w.Ledger.ForgetChunks(ctx, w.Session, state.Source.TableName); err != nil {
				return err
			}
		}
		state.Filled = state.Method == ledger.Fill || state.Method == ledger.Replace
		state.Phase, state.Method, state.Chunks = ledger.Loaded, "", nil
		state.From, state.Until = w.span(m)
		states[i] = &state
	}
	return w.Ledger.SaveTables(ctx, w.Session, states...)
}

// span returns the stretch of log that a member's rows may or may not have. A Fill that went on from an earlier
// snapshot has rows of both.
func (w *Wave) span(m *Member) (from, until connector.Position) {
	if from = cmp.Or(m.State.From, w.Span.From); from != w.Span.To {
		until = w.Span.To
	}
	return from, until
}

// index builds the indexes of a table that has its rows. Rows of several snapshots may clash on a unique value, so
// such a table gets only its key until the stream has evened them out.
func (w worker) index(ctx context.Context, job *Job) error {
	if job.Unfinished != nil {
		job.enter(api.TableIndexing)
		stages := []connector.Stage{connector.Keyed, connector.Indexed}
		if _, until := w.span(job.Members[0]); until != "" {
			stages = stages[:1]
		}
		for _, stage := range stages {
			if err := w.Session.Create(ctx, job.Unfinished, stage); err != nil {
				return err
			}
		}
		job.Indexed = len(stages) > 1
	}
	job.enter(api.TableLoaded)
	return nil
}

// whole loads tables in one transaction.
func whole(jobs ...*Job) unit {
	return func(ctx context.Context, w worker) error {
		err := w.transact(ctx, func(c *copier) error {
			var members []*Member
			for _, job := range jobs {
				if err := c.job(ctx, job); err != nil {
					return err
				}
				members = append(members, job.Members...)
			}
			return w.loaded(ctx, members...)
		})
		for i := 0; i < len(jobs) && err == nil; i++ {
			err = w.index(ctx, jobs[i])
		}
		return err
	}
}

func (c *copier) job(ctx context.Context, job *Job) error {
	job.enter(api.TableLoading)
	method := job.Members[0].State.Method
	if method == ledger.Replace {
		if err := c.Truncate(ctx, job.Members[0].Table, nil, "a reload"); err != nil {
			return err
		}
	}
	for _, m := range job.Members {
		if err := c.member(ctx, m, method); err != nil {
			return err
		}
	}
	return nil
}
