package api

import "time"

// InstanceHeader carries the ID under which a Terraform resource manages an object.
const InstanceHeader = "Rowsync-Instance"

// RefHeader carries the ref of a mapping or rule in responses.
const RefHeader = "Rowsync-Ref"

// WarningsHeader carries the findings of a write that succeeded, as a JSON array.
const WarningsHeader = "Rowsync-Warnings"

// RequestHeader carries a random ID that makes a repeated run, reload or resume take effect once.
const RequestHeader = "Idempotency-Key"

// PlanRequest proposes definitions. Nothing is stored and no database is changed.
type PlanRequest struct {
	// Task is checked against its databases, with the definitions below in place of the stored ones. Without a task
	// the connections are checked: the login, and that tasks which use them would still reach the same database.
	Task *Task `json:"task,omitempty"`
	// Destroy asks only what deleting the stored task of that name would give up.
	Destroy bool `json:"destroy,omitempty"`
	// Connections are matched by name. One without a password uses the stored one, or its password_secret, only if
	// engine, host, port, user and TLS are as stored. Otherwise the checks are skipped with a not_checked warning.
	Connections []Connection `json:"connections,omitempty"`
	// TableMappings and ConflictRules are matched by ref. Those that are stored need not be sent.
	TableMappings []TableMapping `json:"table_mappings,omitempty"`
	ConflictRules []ConflictRule `json:"conflict_rules,omitempty"`
}

// PlanResponse holds what the checks found. Effects (reloads, skips, exposure) are its warnings.
type PlanResponse struct {
	// Checked is false if the databases were not asked, as when a connection or a ref is neither stored nor
	// proposed. A not_checked warning then says why, and the checks run when the task is written.
	Checked  bool     `json:"checked"`
	Findings Findings `json:"findings"`
}

// StopRequest stops a task at a commit.
type StopRequest struct {
	// Hold makes the stop outlast writes of the task.
	Hold   bool   `json:"hold,omitempty"`
	Reason string `json:"reason,omitempty" maxLength:"1000"`
}

// ResumeRequest starts a stopped, held or failed task.
type ResumeRequest struct {
	// From makes the task go on from another point, with no load.
	From *StartFrom `json:"from,omitempty"`
}

// ReloadRequest loads a task's tables again.
type ReloadRequest struct {
	// Table limits it to one source table, as table or schema.table.
	Table string `json:"table,omitempty" maxLength:"1000"`
}

// RunRequest queues a run of a batch task.
type RunRequest struct {
	Full bool `json:"full,omitempty"`
}

// VerifyRequest compares a task's tables with their sources.
type VerifyRequest struct {
	// Table limits it to one source table, as table or schema.table.
	Table  string `json:"table,omitempty" maxLength:"1000"`
	Repair bool   `json:"repair,omitempty"`
	// Progress asks for partial results too, about once a second while a table is compared.
	Progress bool `json:"progress,omitempty"`
}

// WaitRequest waits for a task.
type WaitRequest struct {
	// For is caught_up unless set.
	For WaitFor `json:"for,omitempty" enum:"started,caught_up"`
}

// Role says what a token may do. Each role includes those after it.
type Role string

// The roles.
const (
	// RoleAdmin writes definitions and manages the runtime.
	RoleAdmin Role = "admin"
	// RoleOperator controls runs and sees row data.
	RoleOperator Role = "operator"
	// RoleReader can plan, and sees no row data.
	RoleReader Role = "reader"
)

// Includes reports whether the role may do all that the other may.
func (r Role) Includes(other Role) bool {
	return r == other || r == RoleAdmin || r == RoleOperator && other == RoleReader
}

// Token is a credential of the API.
type Token struct {
	Name    string    `json:"name"`
	Role    Role      `json:"role" enum:"admin,operator,reader"`
	Created time.Time `json:"created,omitzero" required:"false"`
	// Secret is returned once, when the token is created.
	Secret string `json:"secret,omitempty"`
}

// AuditEntry records who changed or ran what.
type AuditEntry struct {
	Time time.Time `json:"time"`
	// Actor is the token's name.
	Actor   string `json:"actor"`
	Address string `json:"address"`
	Action  string `json:"action"`
	Object  string `json:"object,omitempty"`
	// Detail holds the options of a command.
	Detail string `json:"detail,omitempty"`
	// Outcome is "ok" or the code of the refusal.
	Outcome string `json:"outcome"`
}

// Rotation is the outcome of encrypting the stored secrets again.
type Rotation struct {
	KeyID   string `json:"key_id"`
	Secrets int    `json:"secrets"`
}

// Deletion is the outcome of a delete.
type Deletion struct {
	Warnings Findings `json:"warnings,omitempty"`
}
