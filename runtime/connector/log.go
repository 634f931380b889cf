package connector

import (
	"context"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
)

// Position is a point between two transactions of a log. It is stored, and shown to users; only its connector
// reads it.
type Position string

// Anchor is what a connector must remember to know later that it reads the same, unbroken log: the server's
// identity and history, and the objects that it made. It is stored beside the checkpoint.
type Anchor string

// Capture says what one task reads from a log.
type Capture struct {
	// ID is unique to the task: at most 48 of a-z, 0-9 and _. Objects on the source are named after it.
	ID string
	// Anchor is empty until the first Attach.
	Anchor Anchor
	Tables []Subscription
	// Manage allows altering source tables so that the log carries what is needed.
	Manage bool
	// Slot and Publication name existing objects to use, where the engine has such.
	Slot, Publication string
	// The transactions of these users and origins come as Progress. Check refuses them where the log has no such names.
	ExcludeUsers, ExcludeOrigins []string
}

// Subscription is one table of a Capture.
type Subscription struct {
	// Table is the table as it was at From. Rows come in its shape, whatever the order of the logged columns.
	Table *Table
	// From is the position up to which the table's changes and alterations are not wanted. Empty means none.
	From Position
	// FullImage asks for every column in before images, and not just the key. A table with no key always needs it.
	FullImage bool
}

// Log is a database's change log.
type Log interface {
	// Check reports all that keeps the capture from working, each with the SQL or setting that fixes it, and changes
	// nothing. With an anchor, that includes a different server, a log that no longer reaches from (api.CodeGap),
	// and a table whose state makes the application's writes fail. It passes over tables that no longer exist.
	Check(ctx context.Context, capture Capture, from Position) (api.Findings, error)
	// Attach makes the log carry the capture's tables and no others from now on, and holds it. It may be repeated
	// after a crash at any point. Without an anchor it starts afresh, whatever an earlier capture of this ID left.
	Attach(ctx context.Context, capture Capture) (Anchor, error)
	// Locate finds a starting point in an attached log. One that the log no longer reaches is refused with an
	// api.Finding that names the earliest. With no field set, it is the earliest that Attach secured.
	Locate(ctx context.Context, capture Capture, start Start) (Position, error)
	// Snapshot opens a view of attached tables, for at most so many concurrent reads, and says where it lies.
	Snapshot(ctx context.Context, capture Capture, tables []*Table, readers int) (Snapshot, Span, error)
	// Read streams the transactions that commit after from, in order. It makes the same checks of the anchor as Check.
	Read(ctx context.Context, capture Capture, from Position) (Stream, error)
	// Barrier returns a position that covers all that is committed now. A Stream of the capture reaches it promptly,
	// although nothing else is written, and reports every alteration made before the call first.
	Barrier(ctx context.Context, capture Capture) (Position, error)
	// Covers reports whether every transaction up to b is also up to a.
	Covers(a, b Position) bool
	// Backlog measures the log past a position, and the log that the source keeps for the capture's sake, in bytes.
	Backlog(ctx context.Context, capture Capture, from Position) (behind, retained int64, err error)
	// Release removes what Attach made, ending its reader first. It needs only the capture's ID, Slot and
	// Publication, and succeeds if nothing is there.
	Release(ctx context.Context, capture Capture) error
}

// Holder is a Log for which Attach makes something on the source.
type Holder interface {
	// Cleanup says in a sentence what that is, and gives the SQL that removes it.
	Cleanup(capture Capture) string
}

// Start is a starting point as a user gives it.
type Start struct {
	Now      bool
	Time     time.Time
	Position string
}

// Span places a snapshot in the log: it holds every transaction up to From, and none after To. Where the two
// differ, the engine replays what lies between so that it does no harm twice.
type Span struct{ From, To Position }

// Stream reads a log. It keeps its connection alive while Next is not called, and notices a silent one.
type Stream interface {
	// Next waits for events and returns those at hand, about a megabyte at most. The caller keeps the slice. A quiet
	// source gives Progress every second or so. After an error or an Altered event the stream is only closed.
	Next(ctx context.Context) ([]Event, error)
	// Confirm lets the source release its log up to a position, which the target has stored. It does not block, and
	// may be called beside Next. Nothing else ever releases log.
	Confirm(position Position)
	// Close frees the log for the next Read at once.
	Close()
}

// Revealer is a Stream that can tell when queries see a transaction, which may be well after the log has it.
type Revealer interface {
	// Reveal waits until they see all those of which Next last returned events. It is not called beside Next.
	Reveal(ctx context.Context) error
}

// EventKind is a kind of event.
type EventKind uint8

// The kinds of event. Only committed work is ever sent.
const (
	// Begin opens a transaction. Its Position is covered by exactly the positions that include the transaction.
	Begin EventKind = iota + 1
	// Changed carries a Change of a Table.
	Changed
	// Commit closes a transaction; a Read from its Position goes on with the next.
	Commit
	// Progress, between transactions, says that nothing of interest lies before its Position.
	Progress
	// Altered says that tables are no longer as subscribed, and voids an open transaction. The engine follows the
	// alterations and reads again: from the event's Position if it has one, else from the last commit.
	Altered
)

// Event is one step of a log.
type Event struct {
	Kind EventKind
	// NoCascade is set on a change for which the source performed no foreign-key actions.
	NoCascade bool
	// Store is set on a Commit or Progress whose position should be stored although no row comes with it: much log
	// is held, the log has rotated, or the source waits to shut down.
	Store bool
	// Table is a place in Capture.Tables.
	Table int
	Change
	Position Position
	// Time, in Unix microseconds, is when a Commit happened, or up to when Progress knows the source.
	Time int64
	// Detail is nil on most events.
	Detail *Detail
}

// Detail is the part of an Event that is seldom needed.
type Detail struct {
	// Mark is on the Begin of a transaction that rowsync wrote.
	Mark Mark
	// Where is on a Truncate that removes only some rows, such as a partition's.
	Where       Filter
	Alterations []Alteration
}

// Alteration is what became of a subscribed table.
type Alteration struct {
	Table int
	// After is the table from here on, perhaps under a new name; each new column has its Fill. Its Private parts
	// keep the next Read from reporting the same again. It is nil if the table was dropped or must be read again.
	After *Table
	// Renamed maps former column names to new ones.
	Renamed map[string]string
	// Reload says why the log cannot carry the change, so that whatever now has the table's name must be read again.
	Reload string
}
