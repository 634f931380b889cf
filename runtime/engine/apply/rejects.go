package apply

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/mapping"
)

// defaultRejectLimit is the default of stop_on_errors.
const defaultRejectLimit = 100

// Policy says how changes are written, and what becomes of those that the target refuses.
type Policy struct {
	// Confirmed sends and confirms each change alone, and Tolerant sets refused rows aside.
	Confirmed, Tolerant bool
	actions             map[string]api.ErrorAction
	// limit is the number of pending rejects that stops the task; zero for none.
	limit int64
}

// PolicyOf returns a task's policy.
func PolicyOf(task api.Task) Policy {
	p := Policy{
		Confirmed: task.WriteMode == api.Confirmed, Tolerant: task.WriteMode == api.FaultTolerant,
		actions: map[string]api.ErrorAction{}, limit: defaultRejectLimit,
	}
	if task.StopOnErrors != nil {
		p.limit = *task.StopOnErrors
	}
	for code, action := range task.ErrorActions {
		p.actions[strings.ToUpper(strings.TrimSpace(code))] = action
	}
	return p
}

func (p Policy) action(code string) api.ErrorAction {
	if action, ok := p.actions[strings.ToUpper(code)]; ok {
		return action
	}
	if p.Tolerant {
		return api.ActionReject
	}
	return api.ActionStop
}

// rejectedRows has at least the rows that have a pending reject, so that no other change need ask the target.
type rejectedRows struct {
	mutex   sync.RWMutex
	byTable map[string]map[string]bool
}

func (r *rejectedRows) add(ref ledger.RejectRef) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.byTable == nil {
		r.byTable = map[string]map[string]bool{}
	}
	if r.byTable[ref.Table] == nil {
		r.byTable[ref.Table] = map[string]bool{}
	}
	r.byTable[ref.Table][ref.Row] = true
}

func (r *rejectedRows) any() bool {
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	return r.byTable != nil
}

func (r *rejectedRows) has(c *Change) bool {
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	rows := r.byTable[c.Table.id]
	return rows != nil && c.Op != connector.Truncate && c.Manner < Note && rows[c.Table.rowID(c.Old())]
}

func (r *rejectedRows) inTable(t *Table) bool {
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	return r.byTable[t.id] != nil
}

func (t *Table) rowID(row connector.Row) string { return ledger.RowID(t.keyOf(row)) }

// Expect tells the target of the rejects that are pending.
func (t *Target) Expect(refs []ledger.RejectRef) {
	for _, ref := range refs {
		t.rejected.add(ref)
	}
	t.Counts.Pending.Store(int64(len(refs)))
}

// refuse treats a refused change by the policy. One that came from a reject, of that age, stays a reject.
func (w *Writer) refuse(ctx context.Context, c Change, age int64, refused *refusal) error {
	action := w.Policy.action(refused.code)
	switch {
	case c.Manner >= Note || c.Op == connector.Truncate:
		return refused.cause // These are not one row's change, so no reject could stand for them.
	case age != 0:
	case action == api.ActionIgnore:
		return nil
	case action == api.ActionRetry:
		return &connector.Error{Class: connector.Transient, Code: refused.code, Err: refused.cause}
	case action == api.ActionStop:
		return refused.cause
	case w.full(w.staged.pending):
		return api.Findings{w.limitReached(), {Code: api.CodeRowRefused, Message: "the next: " + refused.Error()}}
	default:
		w.staged.rejects++
	}
	t := c.Table
	key := overlay(c.Before, c.After)
	if c.Op == connector.Delete {
		key = c.Before
	}
	reject := ledger.Reject{
		RejectRef: ledger.RejectRef{Table: t.id, Row: t.rowID(key), ID: age},
		Op:        c.Op, Columns: t.columnNames(), Before: c.Before, After: c.After, Overwrite: c.Manner != Strict, Clash: refused.clash,
		Shown: api.Reject{
			Time: time.Now().UTC(), Table: t.Target.String(), Operation: c.Op.String(), Position: string(c.Position),
			Code: refused.code, Error: refused.reason(), Before: t.show(c.Before), Row: t.show(c.After),
		},
	}
	w.staged.pending++
	w.rejected.add(reject.RejectRef)
	return w.Ledger.AddReject(ctx, w.Session, reject)
}

func (w *Writer) full(staged int64) bool {
	return w.Policy.limit > 0 && w.Counts.Pending.Load()+staged >= w.Policy.limit
}

// Full returns an error if the last commit brought the pending rejects to the limit.
func (w *Writer) Full() error {
	if w.staged.rejects > 0 && w.full(0) {
		return w.limitReached()
	}
	return nil
}

func (w *Writer) limitReached() api.Finding {
	return api.Finding{
		Code: api.CodeRejects, Attribute: "stop_on_errors", Message: fmt.Sprintf("the target has refused %d rows, which is stop_on_errors", w.Policy.limit),
		Remedy: "Fix the cause, run `rowsync rejects TASK --replay` and resume the task; or raise stop_on_errors. " +
			"`rowsync rejects TASK` lists the rows, but for those of a transaction that passed the limit and was undone.",
	}
}

// mergeReject takes the pending reject of a change's row out of the ledger and into the change, which may leave
// nothing to do. A row thus has one reject, with its newest values, and a replay cannot bring back older ones.
func (w *Writer) mergeReject(ctx context.Context, c *Change) (age int64, err error) {
	if !w.rejected.has(c) {
		return 0, nil
	}
	t := c.Table
	var earlier *ledger.Reject
	err = w.Ledger.Rejects(ctx, w.Session, func(r ledger.Reject) error {
		follows := (r.Op == connector.Delete) == (c.Op == connector.Insert) || c.Manner != Strict && !t.keyless()
		if follows && (earlier == nil || r.ID > earlier.ID) {
			earlier = &r
		}
		return nil
	}, t.id, t.rowID(c.Old()))
	if err != nil || earlier == nil {
		return 0, err
	}
	first := t.restore(*earlier)
	c.After = overlay(first.After, c.After)
	switch {
	case c.Manner != Strict || first.Manner != Strict:
		c.Manner = max(c.Manner, Overwrite)
		if c.Before = first.Old(); c.Op != connector.Delete {
			c.Op = connector.Update
		}
	case first.Op == connector.Insert && c.Op == connector.Delete:
		c.Op = 0
	case first.Op == connector.Insert:
		c.Op, c.Before = connector.Insert, nil
	case c.Op == connector.Delete:
		c.Before = first.Old()
	default:
		c.Op, c.Before = connector.Update, first.Old()
	}
	w.staged.pending--
	return earlier.ID, w.Ledger.RemoveReject(ctx, w.Session, earlier.RejectRef)
}

// restore returns a reject's change in today's shape of the table.
func (t *Table) restore(r ledger.Reject) Change {
	added := func(place int) connector.Value { return Fills(t.Map)[place] }
	c := Change{Table: t, Position: connector.Position(r.Shown.Position)}
	c.Op, c.Before, c.After = r.Op, Reshape(t.View, r.Before, r.Columns, added), Reshape(t.View, r.After, r.Columns, added)
	if r.Overwrite {
		c.Manner = Overwrite
	}
	return c
}

// Fills returns the mapped values that a table's columns had when they were added, NULL for the original ones.
func Fills(t *mapping.Map) connector.Row {
	row := make(connector.Row, len(t.Table.Columns))
	for i, column := range t.Table.Columns {
		if column.Fill != nil {
			row[i] = *column.Fill
		}
	}
	row, _ = t.Row(row) // A value that does not fit is marked so, and refused when it is written.
	return row
}

// ClearRejects removes the rejects of a table's rows that pass a filter.
func (w *Writer) ClearRejects(ctx context.Context, t *Table, where connector.Filter) error {
	if !w.rejected.inTable(t) {
		return nil
	}
	var refs []ledger.RejectRef
	err := w.Ledger.Rejects(ctx, w.Session, func(r ledger.Reject) error {
		if where.Match(t.View, t.restore(r).Old()) {
			refs = append(refs, r.RejectRef)
		}
		return nil
	}, t.id)
	if err != nil {
		return err
	}
	w.staged.pending -= int64(len(refs))
	return w.Ledger.RemoveReject(ctx, w.Session, refs...)
}
