package stream

import (
	"cmp"
	"slices"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/apply"
)

// A batch is written once it has this many changes or bytes. Larger ones are no faster.
const (
	batchChanges = 30_000
	batchBytes   = 8 << 20
)

// transaction is a source transaction, or a stretch of log with nothing to apply.
type transaction struct {
	// end is the number of queued changes up to and with this transaction's.
	end             int
	begin, position connector.Position
	time            int64
	mark            connector.Mark
	store           bool
}

// queue is a stretch of the log: whole transactions, then perhaps the start of one, then perhaps an end.
type queue struct {
	changes      []apply.Change
	size         int
	transactions []transaction
	// open has the begin and mark of the changes after the last whole transaction.
	open   transaction
	ending *Ending
	err    error
	// goal, if set, is how far a replay in this stretch has been extended.
	goal connector.Position
	// written, if set, holds the reader back until it is closed: see router.read.
	written chan struct{}
}

func (q *queue) add(change apply.Change) {
	q.changes = append(q.changes, change)
	q.size += change.Size()
}

func (q *queue) close(t transaction) {
	t.end = len(q.changes)
	q.transactions = append(q.transactions, t)
}

func (q *queue) ended() bool { return q.ending != nil || q.err != nil }

func (q *queue) full() bool {
	return len(q.changes) >= batchChanges || q.size >= batchBytes || len(q.transactions) >= batchChanges
}

// extend appends the stretch that follows.
func (q *queue) extend(next *queue) {
	for _, t := range next.transactions {
		t.end += len(q.changes)
		q.transactions = append(q.transactions, t)
	}
	q.changes = append(q.changes, next.changes...)
	q.size += next.size
	q.goal = cmp.Or(next.goal, q.goal)
	q.open, q.ending, q.err, q.written = next.open, next.ending, next.err, next.written
}

// remove takes changes out of their transactions, and counts them as applied.
func (q *queue) remove(applied func(place int, c *apply.Change) bool) {
	kept, place := 0, 0
	sift := func(end int) int {
		for ; place < end; place++ {
			if applied(place, &q.changes[place]) {
				count(q.changes[place : place+1])
			} else {
				q.changes[kept] = q.changes[place]
				kept++
			}
		}
		return kept
	}
	for i := range q.transactions {
		q.transactions[i].end = sift(q.transactions[i].end)
	}
	q.changes = slices.Delete(q.changes, sift(len(q.changes)), len(q.changes))
}

// drop removes the first so many transactions and changes.
func (q *queue) drop(transactions, changes int) {
	q.changes = slices.Delete(q.changes, 0, changes)
	q.transactions = slices.Delete(q.transactions, 0, transactions)
	for i := range q.transactions {
		q.transactions[i].end -= changes
	}
	q.size = 0
	for i := range q.changes {
		q.size += q.changes[i].Size()
	}
	if q.written != nil && !q.full() {
		close(q.written)
		q.written = nil
	}
}
