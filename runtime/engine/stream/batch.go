package stream

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/apply"
)

const (
	// storeEvery is how often a position is stored that no row comes with. Each such write is log that the other
	// direction of a pair must pass in turn, so it is seldom.
	storeEvery = 5 * time.Minute
	// deadlockTries is how often a batch that the target gave up on is tried again before the task reconnects.
	deadlockTries = 8
	// batchTables ends a batch early. PostgreSQL locks each table and index, and by default has room for 6,400 locks.
	batchTables = 400
	// tolerantChanges is the size from which a batch is likely to hold a row that fails, where any are expected to.
	tolerantChanges = 1000
)

// take returns the next transactions that can be committed as one, and their mark.
func (s *Stream) take() (taken []transaction, mark connector.Mark) {
	all, changes := s.queue.transactions, 0
	tables := map[*apply.Table]bool{}
	for i, t := range all {
		if s.limit != "" && !s.Log.Covers(s.limit, t.begin) {
			return all[:i], mark
		}
		if t.end > changes {
			if changes > 0 && (t.mark != mark || s.Writer.Policy.Confirmed || len(tables) >= batchTables) {
				return all[:i], mark
			}
			for j := changes; j < t.end && len(s.Routes) > batchTables; j++ {
				tables[s.queue.changes[j].Table] = true
			}
			changes, mark = t.end, t.mark
		}
	}
	return all, mark
}

func (s *Stream) applyBatch(ctx context.Context) error {
	s.skipAhead()
	taken, mark := s.take()
	if err := s.fanOut(ctx, taken, mark); err != nil {
		return err
	}
	if taken[len(taken)-1].end == 0 && !s.worthStoring(taken) {
		s.advance(taken)
		return nil
	}
	for try := 1; ; try++ {
		done, err := s.write(ctx, taken, mark)
		if err == nil {
			s.committed(taken)
			return s.Writer.Full()
		}
		if s.Writer.Session.Rollback(ctx) != nil {
			return err
		}
		if own, ok := errors.AsType[*connector.Error](err); !ok || own.Class != connector.Transient || own.Code == "" || try == deadlockTries {
			return errors.Join(err, s.applyBefore(ctx, taken, mark, done))
		}
		if stored, lost := s.Writer.Ledger.Checkpoint(ctx, s.Writer.Session); lost != nil || stored != s.stored {
			return err
		}
		time.Sleep(time.Duration(try) * 10 * time.Millisecond)
	}
}

func (s *Stream) worthStoring(taken []transaction) bool {
	position := taken[len(taken)-1].position
	return position != s.stored && (time.Since(s.storedAt) > storeEvery || s.atGoal(position) || len(s.Ahead) > 0 ||
		slices.ContainsFunc(taken, func(t transaction) bool { return t.store }))
}

// write commits transactions with their checkpoint. If it fails at a change, it says how many came before that.
func (s *Stream) write(ctx context.Context, taken []transaction, mark connector.Mark) (done int, err error) {
	w, last := s.Writer, taken[len(taken)-1]
	changes := s.queue.changes[:last.end]
	attempt := func(write func() error) error {
		if err := w.Begin(ctx, mark); err != nil {
			return err
		}
		if err := write(); err != nil {
			return err
		}
		return w.Commit(ctx, last.position)
	}
	// Where rows are expected to fail, tracing at once saves writing the batch twice.
	if !w.Policy.Tolerant || len(changes) < tolerantChanges {
		if err := attempt(func() error { return w.Write(ctx, changes) }); !apply.Traceable(err) {
			return 0, err
		}
		if err := w.Session.Rollback(ctx); err != nil {
			return 0, err
		}
	}
	err = attempt(func() error {
		n, err := w.Trace(ctx, changes)
		if err != nil {
			done = n
		}
		return err
	})
	return done, err
}

// applyBefore commits the transactions before the one with a failed change, so that the task stops exactly there.
func (s *Stream) applyBefore(ctx context.Context, taken []transaction, mark connector.Mark, failed int) error {
	good := taken[:max(0, slices.IndexFunc(taken, func(t transaction) bool { return t.end > failed }))]
	if failed == 0 || len(good) == 0 || ctx.Err() != nil {
		return nil
	}
	if _, err := s.write(ctx, good, mark); err != nil {
		return err
	}
	s.committed(good)
	return nil
}

// applyLarge writes a transaction that is larger than a batch into one target transaction, as it arrives.
func (s *Stream) applyLarge(ctx context.Context) error {
	w, q := s.Writer, &s.queue
	if err := w.Begin(ctx, q.open.mark); err != nil {
		return err
	}
	for len(q.transactions) == 0 {
		if q.ended() {
			return w.Session.Rollback(ctx)
		}
		s.skipAhead()
		if _, err := w.Trace(ctx, q.changes); err != nil {
			return err
		}
		count(q.changes)
		q.drop(0, len(q.changes))
		if _, err := s.fill(ctx, nil); err != nil {
			return err
		}
	}
	s.skipAhead()
	whole := q.transactions[0]
	if _, err := w.Trace(ctx, q.changes[:whole.end]); err != nil {
		return err
	}
	if err := w.Commit(ctx, whole.position); err != nil {
		return err
	}
	s.committed(q.transactions[:1])
	return w.Full()
}

func (s *Stream) committed(taken []transaction) {
	s.stored, s.storedAt = taken[len(taken)-1].position, time.Now()
	s.confirm()
	s.advance(taken)
}

func (s *Stream) advance(taken []transaction) {
	last := taken[len(taken)-1]
	count(s.queue.changes[:last.end])
	s.reached = last.position
	s.Gauge.Position.Store(&last.position)
	if last.time != 0 {
		s.Gauge.Time.Store(last.time)
	}
	s.queue.drop(len(taken), last.end)
}

func count(changes []apply.Change) {
	for i := range changes {
		if changes[i].Manner < apply.Note {
			changes[i].Table.Applied.Add(1)
		}
	}
}
