// Package check compares a task with its source, its target and what the target remembers, and says what running it
// takes and what stands in the way. It changes nothing. A start, a plan and drift all rest on this one survey.
package check

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/conflict"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/mapping"
)

// Flow is one direction of a task.
type Flow struct {
	// Name is the flow's name in the target's ledger.
	Name           string
	Task           api.Task
	Mappings       []mapping.Rules
	Rules          []api.ConflictRule
	Source, Target connector.Database
	// Reader reads the target.
	Reader connector.Reader
	State  *ledger.State
	// Checkpoint reads the position anew, which a running task moves on from that of State.
	Checkpoint func(context.Context, connector.Reader) (connector.Position, error)
	Asked      Asked
	// Forward is set on the reverse direction of a two-way task.
	Forward *Outline
	// Notes is the table that carries the other direction's notes, once it exists.
	Notes *connector.Table
}

// Asked is what triggers and orders ask for that has not yet taken effect.
type Asked struct {
	ReloadAll bool
	// Load is set for a reload into a target that does not know the task, whatever its mode and starting point.
	Load bool
	// ReloadMappings has names of mappings, and ReloadTables source tables as table or schema.table.
	ReloadMappings, ReloadTables []string
	Start                        *connector.Start
}

// Outline is the outcome of a survey.
type Outline struct {
	Flow
	// Tables are the mapped tables, with their states as they should now be stored.
	Tables []*Table
	// Watched and Leaving are the other states to store.
	Watched, Leaving []*ledger.Table
	// Listing is what the source's mapped schemas held.
	Listing []connector.Entry
	// Globs and Excluded are for the task's state.
	Globs    map[string]string
	Excluded []connector.TableName
	// Capture has all tables. Its anchor is empty if the log is to be attached afresh.
	Capture connector.Capture

	// Findings stand in the way, unless they are warnings. Effects warn of what running will do. Repairs are
	// departures from the task that running puts right or accepts.
	Findings, Effects, Repairs api.Findings

	now time.Time
}

// Table is a mapped table.
type Table struct {
	*mapping.Plan
	State *ledger.Table
	// Design is the target table that the mapping asks for, and Actual the one that is there, if any.
	Design, Actual *connector.Table
	// Map is bound to the table as it will be.
	Map  *mapping.Map
	Rule *conflict.Rule
	// Siblings are the tables, this one too, that feed the same target table.
	Siblings []*Table

	// What the target table needs first, in this order.
	Drop, Create, Empty, Own, Share bool
	DDL                             []string
	// Unlink drops foreign keys, before the DDL of any table.
	Unlink []string

	// old is the stored state, if any.
	old *ledger.Table
	// reload says why rows that were loaded must be loaded again.
	reload string
	// reshape is set if that is an edit of the mapping, after which no old row may stay.
	reshape bool
}

// Streams reports whether the task reads a log.
func (f *Flow) Streams() bool { return !f.Task.Mode.Batch() }

// First reports whether the flow has never started.
func (f *Flow) First() bool { return f.State.Task.Globs == nil }

// Direction is the flow's direction.
func (f *Flow) Direction() api.Direction {
	if f.Forward != nil {
		return api.Reverse
	}
	return api.Forward
}

// Survey examines a flow. Its error is for what kept it from looking; all that it found is in the outline.
func Survey(ctx context.Context, flow Flow) (*Outline, error) {
	o := &Outline{Flow: flow, Globs: map[string]string{}}
	if !flow.Streams() {
		o.now = time.Now()
	}
	steps := []func(context.Context) error{o.planTables, o.planCascades, o.checkSource, o.planTargets, o.checkTarget, o.checkSequences}
	for _, step := range steps {
		if err := o.note(step(ctx)); err != nil {
			return nil, err
		}
	}
	o.warnOfEffects()
	return o, nil
}

// note keeps the findings in an error, and returns any other error.
func (o *Outline) note(err error) error {
	if findings, ok := errors.AsType[api.Findings](err); ok {
		o.Findings = append(o.Findings, findings...)
		return nil
	}
	if finding, ok := errors.AsType[api.Finding](err); ok {
		o.Findings = append(o.Findings, finding)
		return nil
	}
	return err
}

// add keeps findings, and reports whether all of them are warnings.
func (o *Outline) add(findings ...api.Finding) bool {
	o.Findings = append(o.Findings, findings...)
	return api.Findings(findings).Err() == nil
}

// addOn is add for a connector's findings, which do not know the side of the task that they are on.
func (o *Outline) addOn(side string, findings api.Findings) {
	if o.Forward != nil {
		side = map[string]string{"source": "target", "target": "source"}[side]
	}
	for _, f := range findings {
		if f.Attribute == "source" || f.Attribute == "target" {
			f.Attribute = ""
		}
		f.Attribute = cmp.Or(f.Attribute, side)
		o.add(f)
	}
}

// Table returns the mapped table of a source table, or nil.
func (o *Outline) Table(source connector.TableName) *Table {
	i, found := slices.BinarySearchFunc(o.Tables, source, func(t *Table, name connector.TableName) int { return compareNames(t.Source, name) })
	if !found {
		return nil
	}
	return o.Tables[i]
}

func compareNames(a, b connector.TableName) int {
	return cmp.Or(cmp.Compare(a.Schema, b.Schema), cmp.Compare(a.Name, b.Name))
}

// collect returns something of each item.
func collect[T, U any](items []T, of func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = of(item)
	}
	return out
}
