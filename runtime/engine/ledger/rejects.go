package ledger

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

// RejectRef finds a reject.
type RejectRef struct {
	// Table is the ID of the source table, and Row a digest of the key under which later changes find the row.
	Table, Row string
	// ID orders rejects by age.
	ID int64
}

// Reject is the net effect of the changes to one row that the target has not taken.
type Reject struct {
	RejectRef `json:"-"`
	Shown     api.Reject `json:"shown"`

	Op      connector.Op  `json:"op"`
	Columns []string      `json:"columns"`
	Before  connector.Row `json:"before,omitempty"`
	After   connector.Row `json:"after,omitempty"`
	// Overwrite is set if the change holds whatever the target has under its key.
	Overwrite bool `json:"overwrite,omitempty"`
	// Clash is set if it was refused because another row has its key or a unique value.
	Clash bool `json:"clash,omitempty"`
}

// AddReject stores a reject. One without an ID is the newest.
func (l *Ledger) AddReject(ctx context.Context, session connector.Session, reject Reject) error {
	entry, err := encode(reject)
	if err != nil {
		return err
	}
	if reject.ID == 0 {
		reject.ID = l.nextID()
	}
	row := connector.Row{connector.Of(l.task), connector.Of(reject.Table), connector.Of(reject.Row), integer(reject.ID), entry}
	return session.Write(ctx, insertion(l.schema[rejects], row))
}

// RemoveReject deletes rejects.
func (l *Ledger) RemoveReject(ctx context.Context, session connector.Session, refs ...RejectRef) error {
	if len(refs) == 0 {
		return nil
	}
	batch := &connector.Batch{Table: l.schema[rejects], Op: connector.Delete}
	for _, ref := range refs {
		var key connector.Row
		key, batch.Match = prefix(batch.Table, l.task, ref.Table, ref.Row, integer(ref.ID).Text)
		batch.Keys = append(batch.Keys, key)
	}
	return session.Write(ctx, batch)
}

// MoveRejects makes rejects follow their source table to a name, and their columns from former names to new ones.
func (l *Ledger) MoveRejects(ctx context.Context, session connector.Session, refs []RejectRef, to connector.TableName, formerNames map[string]string) error {
	for _, ref := range refs {
		var reject Reject
		err := l.Rejects(ctx, session, func(r Reject) error {
			reject = r
			return nil
		}, ref.Table, ref.Row, integer(ref.ID).Text)
		if err != nil {
			return err
		}
		for name, former := range formerNames {
			if place := slices.Index(reject.Columns, former); place >= 0 {
				reject.Columns[place] = name
			}
		}
		reject.Table = ID(to)
		if err := l.RemoveReject(ctx, session, ref); err != nil {
			return err
		}
		if err := l.AddReject(ctx, session, reject); err != nil {
			return err
		}
	}
	return nil
}

// RetireRejects turns rejects into entries of the conflict log, so that they are no longer pending and can still
// be read.
func (l *Ledger) RetireRejects(ctx context.Context, session connector.Session, direction api.Direction, refs []RejectRef) error {
	for _, ref := range refs {
		var entries []api.Conflict
		err := l.Rejects(ctx, session, func(r Reject) error {
			entries = append(entries, api.Conflict{
				Time: time.Now().UTC(), Direction: direction, Table: r.Shown.Table, Kind: "rejected_" + r.Shown.Operation,
				Outcome: "abandoned", Position: r.Shown.Position, Before: r.Shown.Before, After: r.Shown.Row,
			})
			return nil
		}, ref.Table, ref.Row, integer(ref.ID).Text)
		if err == nil {
			err = l.AddConflicts(ctx, session, entries)
		}
		if err != nil {
			return err
		}
	}
	return l.RemoveReject(ctx, session, refs...)
}

// RowID returns the Row of a RejectRef for a key. It is on the path of every change of a table that has rejects.
func RowID(key string) string {
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:12])
}

// Rejects reads the task's rejects, or only those within the Table, or the Table and Row, of a RejectRef.
func (l *Ledger) Rejects(ctx context.Context, reader connector.Reader, each func(Reject) error, within ...string) error {
	if l.schema == nil {
		return nil
	}
	return reader.Read(ctx, selection(l.schema[rejects], append([]string{l.task}, within...)...), func(row connector.Row) error {
		var reject Reject
		err := decode(row[4], &reject)
		if err == nil {
			reject.RejectRef, err = rejectRef(row)
		}
		if err != nil {
			return err
		}
		return each(reject)
	})
}

// RejectRefs lists the task's rejects, oldest first.
func (l *Ledger) RejectRefs(ctx context.Context, reader connector.Reader) ([]RejectRef, error) {
	if l.schema == nil {
		return nil, nil
	}
	var refs []RejectRef
	query := selection(l.schema[rejects], l.task)
	query.Columns = []int{1, 2, 3}
	err := reader.Read(ctx, query, func(row connector.Row) error {
		ref, err := rejectRef(row)
		refs = append(refs, ref)
		return err
	})
	slices.SortFunc(refs, func(a, b RejectRef) int { return cmp.Compare(a.ID, b.ID) })
	return refs, err
}

func rejectRef(row connector.Row) (RejectRef, error) {
	id, err := strconv.ParseInt(row[3].Text, 10, 64)
	return RejectRef{Table: row[1].Text, Row: row[2].Text, ID: id}, err
}
