package stream

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/apply"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
)

// laneChanges is the size from which a batch repays a commit for each worker.
const laneChanges = 500

// fanOut lets the workers commit a batch's changes side by side, and takes those that they did out of the queue.
// What is left, if only the checkpoint, is written as any batch is.
func (s *Stream) fanOut(ctx context.Context, taken []transaction, mark connector.Mark) error {
	last := &taken[len(taken)-1]
	if len(s.Workers) == 0 || len(s.Ahead) > 0 || last.end < laneChanges {
		return nil
	}
	changes := s.queue.changes[:last.end]
	writers := append([]*apply.Writer{s.Writer}, s.Workers...)
	lanes := s.Writer.Divide(changes, len(writers), last.position)
	if lanes == nil {
		return nil
	}
	done, failures := make([]bool, len(changes)), make([]error, len(lanes))
	var running sync.WaitGroup
	for i := range lanes {
		running.Go(func() {
			failures[i] = connector.Guard(func() error { return writeLane(ctx, writers[i], lanes[i], changes, mark, done) })()
		})
	}
	running.Wait()
	last.store = true
	if errors.Join(failures...) == nil {
		s.queue.remove(func(i int, _ *apply.Change) bool { return i < len(done) && done[i] })
		return nil
	}
	// Only the target knows what became of a commit that failed. A session that answers is no longer at it.
	for _, w := range writers {
		ahead, err := w.Ledger.Lanes(ctx, w.Session)
		if err != nil {
			return err
		}
		s.Ahead = ahead
	}
	s.skipAhead()
	return nil
}

// writeLane commits a lane's share of the changes, and marks it in done. It leaves a share with a row that fails to the
// one writer that treats such rows in order.
func writeLane(ctx context.Context, w *apply.Writer, lane ledger.Lane, changes []apply.Change, mark connector.Mark, done []bool) error {
	share := make([]apply.Change, 0, len(changes)/lane.Of)
	for i := range changes {
		if changes[i].In(&lane) {
			share, done[i] = append(share, changes[i]), true
		}
	}
	if len(share) == 0 {
		return nil
	}
	err := w.Begin(ctx, mark)
	if err == nil {
		err = w.Write(ctx, share)
	}
	if err == nil {
		err = w.Ledger.SaveLane(ctx, w.Session, lane)
	}
	if err == nil {
		err = w.Commit(ctx, "")
	}
	if err != nil {
		_ = w.Session.Rollback(ctx) // Another worker may wait for its locks. A lost connection shows again later.
	}
	return err
}

// skipAhead takes the changes out of the queue that lanes have committed.
func (s *Stream) skipAhead() {
	s.Ahead = slices.DeleteFunc(s.Ahead, func(lane ledger.Lane) bool { return s.Log.Covers(s.stored, lane.Until) })
	for i := range s.Ahead {
		lane := &s.Ahead[i]
		s.queue.remove(func(_ int, c *apply.Change) bool { return c.In(lane) && s.Log.Covers(lane.Until, c.Position) })
	}
}
