package api

// Mode is the kind of work that a task does.
type Mode string

// The modes; the first is the default.
const (
	FullLoadAndCDC  Mode = "full_load_and_cdc"
	FullLoad        Mode = "full_load"
	CDC             Mode = "cdc"
	IncrementalMode Mode = "incremental"
)

// Batch reports whether the mode works in runs and reads no log.
func (m Mode) Batch() bool { return m == FullLoad || m == IncrementalMode }

// DesiredState says whether a task should work.
type DesiredState string

// The desired states; the first is the default.
const (
	Running DesiredState = "running"
	Stopped DesiredState = "stopped"
)

// WaitFor is the point at which an apply returns.
type WaitFor string

// The points to wait for; the first is the default.
const (
	WaitStarted  WaitFor = "started"
	WaitCaughtUp WaitFor = "caught_up"
)

// ExistingTarget says what happens to a target table that holds rows at its first load.
type ExistingTarget string

// The choices for a filled target; the first is the default.
const (
	ExistingFail     ExistingTarget = "fail"
	ExistingTruncate ExistingTarget = "truncate"
	ExistingRecreate ExistingTarget = "recreate"
	ExistingAppend   ExistingTarget = "append"
)

// SchemaChanges says whether the target follows the source's schema.
type SchemaChanges string

// The choices for schema changes; the first is the default.
const (
	SchemaApply SchemaChanges = "apply"
	SchemaStop  SchemaChanges = "stop"
)

// WriteMode says how changes are written, and what a refused row does.
type WriteMode string

// The write modes; the first is the default.
const (
	Buffered      WriteMode = "buffered"
	Confirmed     WriteMode = "confirmed"
	FaultTolerant WriteMode = "fault_tolerant"
)

// ErrorAction is what a row that the target refuses leads to.
type ErrorAction string

// The error actions.
const (
	ActionStop   ErrorAction = "stop"
	ActionReject ErrorAction = "reject"
	ActionIgnore ErrorAction = "ignore"
	ActionRetry  ErrorAction = "retry"
)

// Task replicates the tables of its mappings from one connection to another.
type Task struct {
	Name          string   `json:"name"`
	Description   string   `json:"description,omitempty"`
	Source        string   `json:"source"`
	Target        string   `json:"target"`
	TableMappings []string `json:"table_mappings"`
	ConflictRules []string `json:"conflict_rules,omitzero"`

	Mode          Mode         `json:"mode,omitempty"`
	Bidirectional bool         `json:"bidirectional,omitempty"`
	DesiredState  DesiredState `json:"desired_state,omitempty"`
	WaitFor       WaitFor      `json:"wait_for,omitempty"`

	ExcludeReplicated bool     `json:"exclude_replicated,omitempty"`
	ExcludeUsers      []string `json:"exclude_users,omitzero"`
	ExcludeOrigins    []string `json:"exclude_origins,omitzero"`

	ExistingTarget      ExistingTarget `json:"existing_target,omitempty"`
	OwnsTarget          bool           `json:"owns_target,omitempty"`
	AllowTargetTriggers bool           `json:"allow_target_triggers,omitempty"`
	ManageSource        bool           `json:"manage_source,omitempty"`
	SchemaChanges       SchemaChanges  `json:"schema_changes,omitempty"`
	// Slot and Publication name objects that were made on a PostgreSQL source for this task to use.
	Slot        string `json:"slot,omitempty"`
	Publication string `json:"publication,omitempty"`

	WriteMode    WriteMode              `json:"write_mode,omitempty"`
	StopOnErrors *int64                 `json:"stop_on_errors,omitempty"`
	ErrorActions map[string]ErrorAction `json:"error_actions,omitzero"`
	ApplyWorkers *int64                 `json:"apply_workers,omitempty"`

	StartFrom     *StartFrom `json:"start_from,omitempty"`
	ReloadTrigger string     `json:"reload_trigger,omitempty"`
	PostLoadSQL   []string   `json:"post_load_sql,omitzero"`
	PostRunSQL    []string   `json:"post_run_sql,omitzero"`

	Schedule       *Schedule `json:"schedule,omitempty"`
	VerifySchedule *Schedule `json:"verify_schedule,omitempty"`

	// MaxRetainedLog is a size such as "50GB": past it the task gives up its hold on the source's log.
	MaxRetainedLog       string `json:"max_retained_log,omitempty"`
	MaxLoadRowsPerSecond *int64 `json:"max_load_rows_per_second,omitempty"`
	MaxLoadConnections   *int64 `json:"max_load_connections,omitempty"`
	// ForceDestroy lets a task be deleted although its databases cannot be cleaned up.
	ForceDestroy bool `json:"force_destroy,omitempty"`
}

// MaxApplyWorkers is the most that apply_workers may be. The ledger looks for the work of so many.
const MaxApplyWorkers = 16

// StartFrom is a point in the source's log: a time, a position or now.
type StartFrom struct {
	Time     string `json:"time,omitempty"`
	Position string `json:"position,omitempty"`
	// ReversePosition is the point in the target's log, for a two-way task that starts from a position.
	ReversePosition string `json:"reverse_position,omitempty"`
	Now             *bool  `json:"now,omitempty"`
}

// Schedule says when runs are due.
type Schedule struct {
	TimeZone         string   `json:"time_zone,omitempty"`
	Hourly           *Hourly  `json:"hourly,omitempty"`
	Weekly           *Weekly  `json:"weekly,omitempty"`
	Cron             string   `json:"cron,omitempty"`
	ExclusionWindows []Window `json:"exclusion_windows,omitzero"`
	FullRebuild      *Weekly  `json:"full_rebuild,omitempty"`
}

// Hourly is due at a time of day, and every so many hours until the day ends.
type Hourly struct {
	StartingAt string `json:"starting_at,omitempty"`
	EveryHours *int64 `json:"every_hours,omitempty"`
}

// Weekly is due at one time on some days.
type Weekly struct {
	Days []string `json:"days"`
	At   string   `json:"at"`
}

// Window is a span of the day; it may cross midnight.
type Window struct {
	From string `json:"from"`
	To   string `json:"to"`
}
