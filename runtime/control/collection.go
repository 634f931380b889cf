package control

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/definition"
	"github.com/rowsync/terraform-provider-rowsync/runtime/store"
)

// Write holds the conditions of a Put or a Delete, as client.Write describes them.
type Write struct {
	Instance string
	Create   bool
	IfMatch  string
	Force    bool
}

// same compares definitions as they are written, where an empty list differs from none.
func same[T any](a, b T) bool {
	x, _ := json.Marshal(a) // Definitions hold nothing that JSON cannot express.
	y, _ := json.Marshal(b)
	return bytes.Equal(x, y)
}

// allows checks the conditions of a write against the ETag of the object, which is empty if there is none. A write
// that is already in effect passes, so it can be repeated after a lost response.
func (w Write) allows(kind, name, etag string, inEffect bool) error {
	if w.Create && etag != "" && !inEffect {
		return api.Finding{
			Code: api.CodeExists, Attribute: "name", Message: fmt.Sprintf("a different %s %q exists", kind, name),
			Remedy: fmt.Sprintf("Import it with the ID %q, use a moved block if its address has changed, or choose another name.", name),
		}
	}
	if w.IfMatch != "" && !inEffect && (etag == "" || w.IfMatch != "*" && !strings.Contains(w.IfMatch, etag)) {
		return api.Finding{Code: api.CodePrecondition, Message: fmt.Sprintf("%s %q has changed since it was read", kind, name), Remedy: "Read it again, or plan again."}
	}
	return nil
}

// spares returns a warning if another Terraform resource has adopted the object since the one that deletes it.
func (w Write) spares(kind, name, instance string) api.Findings {
	if w.Instance == "" || instance == "" || w.Instance == instance {
		return nil
	}
	return api.Findings{{Code: api.CodeExists, Warning: true, Message: fmt.Sprintf("%s %q is kept, because another resource has taken it over", kind, name)}}
}

// parts holds one kind of the definitions that tasks refer to.
type parts[T interface{ Validate() api.Findings }] struct {
	*Control
	kind  string
	table store.Table[store.Record[T]]
	// admit checks an edit, may complete its record, and returns what else is to be written with it.
	admit func(context.Context, edit[T]) (store.Step, error)
}

// edit is a write of a connection, mapping or rule.
type edit[T any] struct {
	Write
	// before and after have their secrets. If before is a deleted definition that is still in use, visible is false.
	before, after    T
	existed, visible bool
	record           *store.Record[T]
}

func (p parts[T]) List(ctx context.Context) ([]T, error) {
	entries, err := p.table.List(ctx)
	definitions := []T{}
	for _, entry := range entries {
		if !entry.Value.Deleted {
			definitions = append(definitions, entry.Value.Definition)
		}
	}
	return definitions, err
}

func (p parts[T]) Get(ctx context.Context, name string) (store.Record[T], error) {
	entry, err := p.table.Get(ctx, name)
	if err == nil && (!entry.Exists() || entry.Value.Deleted) {
		err = notFound(p.kind, name)
	}
	return entry.Value, err
}

func (p parts[T]) Put(ctx context.Context, name string, written T, w Write) (record store.Record[T], _ api.Findings, err error) {
	err = store.Retry(func() error {
		entry, err := p.table.Get(ctx, name)
		if err != nil {
			return err
		}
		record = entry.Value
		e, sealing, err := p.prepare(ctx, entry, &record, written, w)
		if err != nil {
			return err
		}
		more, err := p.admit(ctx, e)
		if err != nil {
			return err
		}
		return p.Store.Commit(ctx, p.table.Unchanged(entry), sealing, more, p.table.Put(name, record))
	})
	return record, nil, err
}

// prepare validates a write and makes its record.
func (p parts[T]) prepare(ctx context.Context, entry store.Entry[store.Record[T]], record *store.Record[T], written T, w Write) (e edit[T], sealing store.Step, err error) {
	e = edit[T]{Write: w, existed: entry.Exists(), visible: entry.Exists() && !record.Deleted, record: record}
	if e.before, err = store.Reveal(p.Store, *record); err != nil {
		return e, sealing, err
	}
	var inherited T
	etag := ""
	if e.visible {
		inherited, etag = e.before, record.ETag
	} else {
		record.Instance, record.Deleted = "", false
	}
	e.after = definition.Inherit(written, inherited)
	if err := e.after.Validate().Err(); err != nil {
		return e, sealing, err
	}
	public, secrets := definition.Split(e.after)
	_, oldSecrets := definition.Split(e.before)
	identical := same(public, record.Definition)
	unchanged := identical && maps.Equal(secrets, oldSecrets)
	if err := w.allows(p.kind, entry.Name, etag, e.visible && (unchanged || identical && w.Create)); err != nil {
		return e, sealing, err
	}
	if !unchanged {
		record.ETag = rand.Text()
	}
	if w.Instance != "" {
		record.Instance = w.Instance
	}
	record.Definition = public
	record.Secrets, sealing, err = p.Store.Seal(ctx, secrets)
	return e, sealing, err
}

// Delete hides a connection, which the store removes once no task uses it. Content stays under its ref likewise.
func (p parts[T]) Delete(ctx context.Context, name string, w Write) (warnings api.Findings, err error) {
	err = store.Retry(func() error {
		entry, err := p.table.Get(ctx, name)
		if err != nil || !entry.Exists() || entry.Value.Deleted {
			return err
		}
		if warnings = w.spares(p.kind, name, entry.Value.Instance); warnings != nil {
			return nil
		}
		if err := w.allows(p.kind, name, entry.Value.ETag, false); err != nil {
			return err
		}
		remove := p.table.Delete(name)
		if _, byName := any(entry.Value.Definition).(api.Connection); byName {
			entry.Value.Deleted = true
			remove = p.table.Put(name, entry.Value)
		}
		return p.Store.Commit(ctx, p.table.Unchanged(entry), remove)
	})
	return warnings, err
}
