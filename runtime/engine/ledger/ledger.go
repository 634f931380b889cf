package ledger

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

// Ledger is the bookkeeping of one direction of one task. It is safe for concurrent use once it is claimed. Methods
// that take a session write within its open transaction.
type Ledger struct {
	task   string
	schema schema
	epoch  int64
	lastID atomic.Int64
	// heard has the parts so far of the note that the one reader of notes is at.
	heard []byte
}

// ErrTakenOver is the error of a write from an epoch that has ended.
var ErrTakenOver = api.Finding{
	Code: api.CodeTakenOver, Attribute: "target", Message: "another runtime has taken over this task on the target",
	Remedy: "Remove the task from one of the two runtimes. Resuming it here takes it back.",
}

// Open finds a task's ledger, and changes nothing. Where the target has none, it reads as empty.
func Open(ctx context.Context, db connector.Database, reader connector.Reader, task string) (*Ledger, error) {
	found, err := describe(ctx, db, reader)
	return &Ledger{task: task, schema: found}, err
}

// Claim starts a new epoch, so that no earlier writer can commit again. Its lock waits out a commit in flight.
func (l *Ledger) Claim(ctx context.Context, db connector.Database, session connector.Session) (err error) {
	if l.schema == nil {
		if l.schema, err = create(ctx, db, session); err != nil {
			return err
		}
	}
	table := l.schema[checkpoints]
	return lostRace(inTransaction(ctx, session, func() error {
		query := selection(table, l.task)
		query.Lock = true
		batch := insertion(table, query.Keys[0])
		// The clock keeps the epochs of a task that was destroyed and made again from repeating.
		l.epoch = time.Now().UnixMicro()
		err := session.Read(ctx, query, func(row connector.Row) error {
			last, err := strconv.ParseInt(row[1].Text, 10, 64)
			l.epoch = max(l.epoch, last+1)
			batch.Op, batch.Keys, batch.Match, batch.Columns = connector.Update, batch.Rows, []int{0}, []int{1}
			return err
		})
		if err != nil {
			return err
		}
		batch.Rows[0][1] = integer(l.epoch)
		return session.Write(ctx, batch)
	}))
}

// Commit ends the session's transaction if the epoch still holds, and moves the checkpoint with it unless the
// position is empty. A connector.ErrMismatch may come from this or from an earlier write: Checkpoint tells which.
func (l *Ledger) Commit(ctx context.Context, session connector.Session, position connector.Position) error {
	rows := []connector.Row{{connector.Of(l.task), integer(l.epoch), optional(string(position))}}
	fence := &connector.Batch{
		Table: l.schema[checkpoints], Op: connector.Update, Rows: rows, Columns: []int{2}, Keys: rows, Match: []int{0, 1}, Strict: true,
	}
	if position == "" {
		fence.Columns = []int{1}
	}
	if err := session.Write(ctx, fence); err != nil {
		return err
	}
	return session.Commit(ctx)
}

// Checkpoint reads the checkpoint. On a claimed ledger it returns ErrTakenOver if the epoch has ended.
func (l *Ledger) Checkpoint(ctx context.Context, reader connector.Reader) (position connector.Position, err error) {
	epoch := ""
	err = reader.Read(ctx, selection(l.schema[checkpoints], l.task), func(row connector.Row) error {
		epoch, position = row[1].Text, connector.Position(row[2].Text)
		return nil
	})
	if err == nil && l.epoch != 0 && epoch != integer(l.epoch).Text {
		err = ErrTakenOver
	}
	return position, err
}

// Update runs bookkeeping writes in a transaction of their own, and commits as Commit does.
func (l *Ledger) Update(ctx context.Context, session connector.Session, position connector.Position, work func() error) error {
	err := session.Begin(ctx, "")
	if err == nil {
		err = work()
	}
	if err == nil {
		err = l.Commit(ctx, session, position)
	}
	if err != nil {
		_ = session.Rollback(ctx) // The first error is the one that explains.
	}
	if errors.Is(err, connector.ErrMismatch) {
		return ErrTakenOver
	}
	return lostRace(err)
}

// Task reads the state of the task as a whole, and reports whether it has one.
func (l *Ledger) Task(ctx context.Context, reader connector.Reader) (task Task, found bool, err error) {
	if l.schema != nil {
		err = reader.Read(ctx, selection(l.schema[tasks], l.task), func(row connector.Row) error {
			found = true
			return decode(row[1], &task)
		})
	}
	return task, found, err
}

// State reads all that the target remembers of the task.
func (l *Ledger) State(ctx context.Context, reader connector.Reader) (*State, error) {
	state := &State{Tables: map[connector.TableName]*Table{}, Owners: map[string]string{}, Feeders: map[string]string{}}
	var err error
	if state.Task, state.Exists, err = l.Task(ctx, reader); err != nil || l.schema == nil {
		return state, err
	}
	byID := map[string]*Table{}
	read := func(query connector.Query, each func(connector.Row) error) {
		if err == nil {
			err = reader.Read(ctx, query, each)
		}
	}
	if state.Position, err = l.Checkpoint(ctx, reader); err == nil {
		state.Lanes, err = l.Lanes(ctx, reader)
	}
	read(selection(l.schema[tables], l.task), func(row connector.Row) error {
		table := &Table{Done: map[int]bool{}}
		if err := decode(row[3], table); err != nil {
			return err
		}
		state.Tables[table.Source.TableName], byID[row[1].Text] = table, table
		return nil
	})
	read(selection(l.schema[chunks], l.task), func(row connector.Row) error {
		chunk, err := strconv.Atoi(row[2].Text)
		if table := byID[row[1].Text]; table != nil {
			table.Done[chunk] = true
		}
		return err
	})
	read(connector.Query{Table: l.schema[owners]}, func(row connector.Row) error {
		state.Owners[row[0].Text] = row[1].Text
		return nil
	})
	read(connector.Query{Table: l.schema[tables], Columns: []int{0, 2}}, func(row connector.Row) error {
		if row[0].Text != l.task && row[2].State == connector.Present {
			state.Feeders[row[2].Text] = row[0].Text
		}
		return nil
	})
	return state, err
}

// SaveTask writes the state of the task as a whole.
func (l *Ledger) SaveTask(ctx context.Context, session connector.Session, task Task) error {
	state, err := encode(task)
	if err != nil {
		return err
	}
	return put(ctx, session, l.schema[tasks], 1, connector.Row{connector.Of(l.task), state})
}

// SaveTables writes the states of tables.
func (l *Ledger) SaveTables(ctx context.Context, session connector.Session, states ...*Table) error {
	rows := make([]connector.Row, len(states))
	for i, table := range states {
		state, err := encode(table)
		if err != nil {
			return err
		}
		rows[i] = connector.Row{connector.Of(l.task), connector.Of(ID(table.Source.TableName)), {}, state}
		if table.Fed() {
			rows[i][2] = connector.Of(ID(table.Design.TableName))
		}
	}
	return put(ctx, session, l.schema[tables], 2, rows...)
}

// ForgetTable removes the state of a source table.
func (l *Ledger) ForgetTable(ctx context.Context, session connector.Session, source connector.TableName) error {
	return session.Write(ctx, deletion(l.schema[tables], l.task, ID(source)))
}

// FinishChunk records that one of a table's Chunks is in the target.
func (l *Ledger) FinishChunk(ctx context.Context, session connector.Session, source connector.TableName, chunk int) error {
	row := connector.Row{connector.Of(l.task), connector.Of(ID(source)), integer(int64(chunk))}
	return session.Write(ctx, insertion(l.schema[chunks], row))
}

// ForgetChunks removes the record of a table's finished chunks.
func (l *Ledger) ForgetChunks(ctx context.Context, session connector.Session, source connector.TableName) error {
	return session.Write(ctx, deletion(l.schema[chunks], l.task, ID(source)))
}

// Own makes the task the owner of target tables.
func (l *Ledger) Own(ctx context.Context, session connector.Session, targets ...connector.TableName) error {
	rows := make([]connector.Row, len(targets))
	for i, target := range targets {
		rows[i] = connector.Row{connector.Of(ID(target)), connector.Of(l.task)}
	}
	return put(ctx, session, l.schema[owners], 1, rows...)
}

// Share leaves a target table without an owner. That lasts, as the rows of a task outlive it.
func (l *Ledger) Share(ctx context.Context, session connector.Session, target connector.TableName) error {
	return session.Write(ctx, deletion(l.schema[owners], ID(target)))
}

// Owns reports whether the task owns a target table now. Two tasks that start at once may each have claimed it, so it
// looks for other feeders too.
func (l *Ledger) Owns(ctx context.Context, reader connector.Reader, target connector.TableName) (owned bool, err error) {
	err = reader.Read(ctx, selection(l.schema[owners], ID(target), l.task), func(connector.Row) error {
		owned = true
		return nil
	})
	if err != nil || !owned {
		return false, err
	}
	feeders := connector.Query{
		Table: l.schema[tables], Columns: []int{0}, Match: []int{2}, Keys: []connector.Row{{{}, {}, connector.Of(ID(target)), {}}},
	}
	err = reader.Read(ctx, feeders, func(row connector.Row) error {
		owned = owned && row[0].Text == l.task
		return nil
	})
	return owned && err == nil, err
}

// RequireOwner fails unless the task owns a target table now. The action says what needs that.
func (l *Ledger) RequireOwner(ctx context.Context, reader connector.Reader, target connector.TableName, action string) error {
	if owned, err := l.Owns(ctx, reader, target); err != nil || owned {
		return err
	}
	return NotOwned(target, action)
}

// NotOwned is the refusal to remove rows wholesale from a table that may hold others' rows.
func NotOwned(target connector.TableName, action string) api.Finding {
	return api.Finding{
		Code: api.CodeNotOwned, Table: target.String(), Attribute: "owns_target",
		Message: action + " would remove rows from a target table that this task does not own",
		Remedy:  "If all its rows came from this source and no other task feeds it, set owns_target = true. Otherwise map to a new target table.",
	}
}

// Forget removes the task's checkpoint, tables and ownership. Its rejects and conflicts stay.
func (l *Ledger) Forget(ctx context.Context, session connector.Session) error {
	if l.schema == nil {
		return nil
	}
	owned := &connector.Batch{Table: l.schema[owners], Op: connector.Delete, Match: []int{1}, Keys: []connector.Row{{{}, connector.Of(l.task)}}}
	return inTransaction(ctx, session, func() error {
		if err := l.ForgetLanes(ctx, session); err != nil {
			return err
		}
		return write(ctx, session, deletion(l.schema[checkpoints], l.task), deletion(l.schema[tasks], l.task),
			deletion(l.schema[tables], l.task), deletion(l.schema[chunks], l.task), owned)
	})
}

// nextID returns a number that rises with the time, in nanoseconds.
func (l *Ledger) nextID() int64 {
	for {
		last := l.lastID.Load()
		if id := max(last+1, time.Now().UnixNano()); l.lastID.CompareAndSwap(last, id) {
			return id
		}
	}
}
