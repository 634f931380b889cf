package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
)

// Collection holds the definitions of one kind.
type Collection[T any] struct {
	client *Client
	path   string
}

// Meta is what the runtime knows of a definition beside its content.
type Meta struct {
	// ETag changes when the definition or its secrets do.
	ETag string
	// Instance is the ID of the last write that gave one, or empty.
	Instance string
	// Warnings says what a Put has left in a database.
	Warnings api.Findings
}

// Write holds the conditions of a Put or a Delete. All are optional.
type Write struct {
	// Instance names the Terraform resource that writes. Put stores it. Delete succeeds but spares an object that
	// has another, so the old half of a replacement cannot delete what the new half has adopted. A resource takes
	// NewInstance at creation and keeps it; after an import it keeps Meta.Instance, or a new one if that is empty.
	Instance string
	// Create makes Put refuse (already_exists) to overwrite a different definition. An identical one is adopted.
	Create bool
	// IfMatch refuses (precondition_failed) if the ETag is another, unless the write is already in effect.
	IfMatch string
	// Force deletes a task even if its databases cannot be cleaned up, as its force_destroy does.
	Force bool
}

// NewInstance returns a random instance ID.
func NewInstance() string { return rand.Text() }

func (w Write) header() http.Header {
	header := http.Header{}
	if w.Instance != "" {
		header.Set(api.InstanceHeader, w.Instance)
	}
	if w.Create {
		header.Set("If-None-Match", "*")
	}
	if w.IfMatch != "" {
		header.Set("If-Match", w.IfMatch)
	}
	return header
}

func (c Collection[T]) item(name string) string { return c.path + "/" + url.PathEscape(name) }

// List returns all definitions, by name.
func (c Collection[T]) List(ctx context.Context) ([]T, error) {
	return fetch[[]T](ctx, c.client, http.MethodGet, c.path, nil)
}

// Get returns a definition as it was written, without its secrets. The one exception: once a write with no instance
// has changed a connection's password or client key, the version of that secret is no longer the one that was written.
func (c Collection[T]) Get(ctx context.Context, name string) (T, Meta, error) {
	var definition T
	header, err := c.client.call(ctx, request{method: http.MethodGet, path: c.item(name)}, &definition)
	return definition, metaOf(header), err
}

// Put checks and stores a definition; if it is refused, nothing is stored. A nil secret keeps the stored one, and
// an empty one removes it. A connection must log in. A mask key cannot change without its version.
//
// A task must pass its database checks. Put does not wait for it to start: see Wait. Writing a task restarts it if
// it has failed or was stopped by hand, unless it is held, and does nothing to an unchanged healthy one.
func (c Collection[T]) Put(ctx context.Context, name string, definition T, w Write) (Meta, error) {
	header, err := c.client.call(ctx, request{http.MethodPut, c.item(name), w.header(), definition}, nil)
	return metaOf(header), err
}

// Delete removes a definition, and succeeds if there is none. Tasks go on using a deleted connection, mapping or rule
// until they are written without it. The warnings say what was spared, or what a forced delete left in a database.
func (c Collection[T]) Delete(ctx context.Context, name string, w Write) (warnings api.Findings, err error) {
	path := c.item(name)
	if w.Force {
		path += "?force=true"
	}
	var out api.Deletion
	_, err = c.client.call(ctx, request{method: http.MethodDelete, path: path, header: w.header()}, &out)
	return out.Warnings, err
}

func metaOf(header http.Header) Meta {
	meta := Meta{ETag: header.Get("ETag"), Instance: header.Get(api.InstanceHeader)}
	_ = json.Unmarshal([]byte(header.Get(api.WarningsHeader)), &meta.Warnings) // Most answers have none.
	return meta
}
