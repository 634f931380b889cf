package ledger

import (
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/incremental"
)

// State is all that a target remembers of one direction of one task.
type State struct {
	// Exists is set once the task has started on this target.
	Exists bool
	Task   Task
	// Position is the checkpoint. The stream goes on from here, and a Joined table holds exactly the changes up to
	// here, or up to its own From if that is later.
	Position connector.Position
	// Lanes have changes that are in the target, although they may lie past the checkpoint.
	Lanes  []Lane
	Tables map[connector.TableName]*Table
	// Owners has the task that may remove rows wholesale, by the ID of a target table.
	Owners map[string]string
	// Feeders has another task that feeds a target table, by its ID.
	Feeders map[string]string
}

// Task is the state of a task as a whole.
type Task struct {
	// Holder is the runtime that last claimed the task.
	Holder string `json:"holder"`
	// Source is the identity of the source database.
	Source string `json:"source"`

	// Capture, Slot and Publication name the task's hold on the source's log. They are stored before it is made.
	Capture     string           `json:"capture,omitempty"`
	Slot        string           `json:"slot,omitempty"`
	Publication string           `json:"publication,omitempty"`
	Anchor      connector.Anchor `json:"anchor,omitempty"`

	// Used has a digest of each trigger, starting point and order that has taken effect.
	Used []string `json:"used,omitempty"`
	// Globs has a digest of each mapping's choice of tables, to tell a table that appeared from one that was chosen.
	// It is nil until the task has started.
	Globs map[string]string `json:"globs"`
	// Excluded are the tables that a glob matches and that are kept out.
	Excluded []connector.TableName `json:"excluded,omitempty"`

	// OwesPostLoad and OwesPostRun are set until those statements have run. PostDone has the digests of those that
	// need not run again.
	OwesPostLoad bool     `json:"owes_post_load,omitempty"`
	OwesPostRun  bool     `json:"owes_post_run,omitempty"`
	PostDone     []string `json:"post_done,omitempty"`
	// Running is set from the start of a batch run's load to its end, and Full if that run copies every table whole.
	Running bool `json:"running,omitempty"`
	Full    bool `json:"full,omitempty"`
	// Run counts the batch runs.
	Run int64 `json:"run,omitempty"`
}

// Hold returns the task's capture, without its tables.
func (t Task) Hold() connector.Capture {
	return connector.Capture{ID: t.Capture, Anchor: t.Anchor, Slot: t.Slot, Publication: t.Publication}
}

// Phase is how far a table has come.
type Phase string

// The phases.
const (
	// Owed tables wait for their load.
	Owed Phase = "owed"
	// Loaded tables hold the source's rows as of From, and are not in the stream.
	Loaded Phase = "loaded"
	// Joined tables are in the stream.
	Joined Phase = "joined"
	// Watched tables are not mapped. They are read for what their changes cascade to.
	Watched Phase = "watched"
	// Left tables are no longer fed.
	Left Phase = "left"
)

// Method is a way to load a table.
type Method string

// The methods. All but Fill take one transaction, so that a failure leaves the table as it was.
const (
	// Fill copies chunks in parallel into an owned table that no reader relies on yet.
	Fill Method = "fill"
	// Replace deletes the rows of an owned table and copies it.
	Replace Method = "replace"
	// Append inserts beside the rows that are there.
	Append Method = "append"
	// Merge writes over the rows that have the same key.
	Merge Method = "merge"
	// Refresh copies the rows whose cursor moved.
	Refresh Method = "refresh"
)

// Table is the state of one source table.
type Table struct {
	Phase  Phase  `json:"phase"`
	Method Method `json:"method,omitempty"`
	// Dropped is set on a Left table that is gone from the source.
	Dropped bool `json:"dropped,omitempty"`
	// Stale says why the table needs a reload that it is not yet allowed.
	Stale string `json:"stale,omitempty"`

	// Source is the table as it has been since the position Since.
	Source *connector.Table   `json:"source"`
	Since  connector.Position `json:"since,omitempty"`
	// From is the position up to which the table needs no changes. Up to Until, they may be there already.
	From  connector.Position `json:"from,omitempty"`
	Until connector.Position `json:"until,omitempty"`
	// Filled is set if Until is that of a load which left no other rows than the source's.
	Filled bool `json:"filled,omitempty"`
	// Chunks are the parts of a Fill that can go on in another snapshot; Done has those that are in the target.
	Chunks []Chunk      `json:"chunks,omitempty"`
	Done   map[int]bool `json:"-"`
	// Run is the batch run that last loaded the table.
	Run int64 `json:"run,omitempty"`
	// Cursor is where the next incremental run starts.
	Cursor *incremental.Cursor `json:"cursor,omitempty"`

	// Signature is that of the mapping under which the rows were written, and Rules a digest of all of the mapping.
	Signature string `json:"signature,omitempty"`
	Rules     string `json:"rules,omitempty"`
	// Hidden are the source columns that are excluded or masked, and Ignored those that new_columns kept out.
	Hidden  []string `json:"hidden,omitempty"`
	Ignored []string `json:"ignored,omitempty"`

	// Design is the target table that the mapping asked for when the target was last brought in line with it, and
	// Types has the types that its columns really had then. Types is nil until the table is made.
	Design *connector.Table          `json:"design,omitempty"`
	Types  map[string]connector.Type `json:"types,omitempty"`
	// Renames and Moved are the renames of target columns and of the table that the source's have made due.
	Renames map[string]string `json:"renames,omitempty"`
	Moved   bool              `json:"moved,omitempty"`
	// Retired are target columns that were fed once, and still hold the values of that time.
	Retired []string `json:"retired,omitempty"`
	// Created is set if rowsync made the target table, and Unfinished until it has its indexes and foreign keys.
	Created    bool `json:"created,omitempty"`
	Unfinished bool `json:"unfinished,omitempty"`
}

// Fed reports whether the task writes the table's rows.
func (t *Table) Fed() bool { return t.Phase != Left && t.Phase != Watched }

// Owe makes the table wait for a new load.
func (t *Table) Owe(method Method) {
	t.Phase, t.Method, t.Dropped, t.Stale = Owed, method, false, ""
	t.From, t.Until, t.Chunks, t.Done, t.Cursor = "", "", nil, nil, nil
}

// Chunk is a range of the first key column. NULL is an open end.
type Chunk struct {
	From connector.Value `json:"from"`
	To   connector.Value `json:"to"`
}
