package api

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
)

// Validate applies the rules that need no database, except those within schedules: schedule.ValidateTask adds them.
func (t Task) Validate() Findings {
	var c checker
	c.name("name", t.Name)
	c.name("source", t.Source)
	c.name("target", t.Target)
	if len(t.TableMappings) == 0 {
		c.fail("table_mappings", "List the ref of at least one table mapping.", "the task has no table mapping")
	}
	c.refs("table_mappings", "rowsync_table_mapping", t.TableMappings)
	c.refs("conflict_rules", "rowsync_conflict_rule", t.ConflictRules)
	optionalChoice(&c, "desired_state", t.DesiredState)
	optionalChoice(&c, "wait_for", t.WaitFor)
	optionalChoice(&c, "existing_target", t.ExistingTarget)
	optionalChoice(&c, "schema_changes", t.SchemaChanges)
	each(&c, "exclude_users", t.ExcludeUsers, c.identifier)
	each(&c, "exclude_origins", t.ExcludeOrigins, c.identifier)
	each(&c, "post_load_sql", t.PostLoadSQL, c.statement)
	each(&c, "post_run_sql", t.PostRunSQL, c.statement)
	c.optionalIdentifier("publication", t.Publication)
	if t.Slot != "" && !slotPattern.MatchString(t.Slot) {
		c.fail("slot", `Use up to 63 lower-case letters, digits and "_".`, "%.200q is not a replication slot's name", t.Slot)
	}
	c.writing(t)
	c.caps(t)
	if t.StartFrom != nil {
		c.startFrom(*t.StartFrom, t.Bidirectional)
	}
	if optionalChoice(&c, "mode", t.Mode) {
		c.mode(t)
	}
	return c.findings
}

var (
	slotPattern      = regexp.MustCompile(`^[a-z0-9_]{1,63}$`)
	errorCodePattern = regexp.MustCompile(`(?i)^([0-9A-Z]{5}|[0-9]{1,9}|ORA-[0-9]{5}|` + string(CodeConflict+"|"+CodeValue) + `)$`)
)

func (c *checker) refs(attribute, resource string, refs []string) {
	once := c.distinct()
	each(c, attribute, refs, func(at, ref string) {
		name, ok := RefName(ref)
		if !ok {
			c.fail(at, fmt.Sprintf("List %s.NAME.ref, so that every edit shows this task in the plan and takes effect with it.", resource),
				"%.200q is a bare name, not a ref", ref)
			return
		}
		once(at, name)
	})
}

func (c *checker) statement(at, sql string) {
	if strings.Trim(sql, "; \t\r\n") == "" {
		c.fail(at, "Write a statement, or remove the entry.", "%s is empty", at)
	}
}

func (c *checker) writing(t Task) {
	c.between("stop_on_errors", t.StopOnErrors, 0, math.MaxInt32)
	c.between("apply_workers", t.ApplyWorkers, 1, MaxApplyWorkers)
	if t.ApplyWorkers != nil && *t.ApplyWorkers > 1 {
		c.meaningless(t.Bidirectional, "apply_workers", "in a two-way task", "make the task one-way")
		c.meaningless(t.WriteMode == Confirmed, "apply_workers", "where each change is confirmed alone", "choose another write_mode")
	}
	if !c.short("error_actions", len(t.ErrorActions)) {
		return
	}
	rejects := t.WriteMode == FaultTolerant
	for _, code := range slices.Sorted(maps.Keys(t.ErrorActions)) {
		at := fmt.Sprintf("error_actions[%q]", code)
		if !errorCodePattern.MatchString(code) {
			c.fail(at, `Use the database's own code, such as "23514", "1062" or "ORA-00001"; or "conflict" or "value_does_not_fit".`, "%.200q is not an error code", code)
		}
		if !choice(c, at, t.ErrorActions[code]) || t.ErrorActions[code] == ActionReject {
			rejects = true
		}
	}
	if optionalChoice(c, "write_mode", t.WriteMode) {
		c.meaningless(t.StopOnErrors != nil && !rejects, "stop_on_errors", "where no row is rejected", `set write_mode = "fault_tolerant"`)
	}
}

func (c *checker) caps(t Task) {
	c.between("max_load_rows_per_second", t.MaxLoadRowsPerSecond, 1, math.MaxInt32)
	c.between("max_load_connections", t.MaxLoadConnections, 1, 256)
	if t.MaxRetainedLog == "" {
		return
	}
	if _, err := ParseSize(t.MaxRetainedLog); err != nil {
		c.fail("max_retained_log", `Write a size such as "50GB" or "512 MiB".`, "%v", err)
	}
}

func (c *checker) startFrom(from StartFrom, twoWay bool) {
	now := from.Now != nil && *from.Now
	c.exclusive(from.Time != "" && from.Position != "", "start_from.time", "start_from.position")
	c.exclusive(from.Time != "" && now, "start_from.time", "start_from.now")
	c.exclusive(from.Position != "" && now, "start_from.position", "start_from.now")
	if from.Time == "" && from.Position == "" && !now {
		c.fail("start_from", "Set time, position or now = true, or remove start_from.", "start_from names no point in the log")
	}
	if from.Time != "" {
		if _, err := ParseTime(from.Time); err != nil {
			c.fail("start_from.time", `Write a time such as "2027-01-01T09:00:00Z" or "2027-01-01 10:00 +01:00".`, "%v", err)
		}
	}
	c.position("start_from.position", from.Position)
	c.position("start_from.reverse_position", from.ReversePosition)
	switch needed := twoWay && from.Position != ""; {
	case needed && from.ReversePosition == "":
		c.fail("start_from.reverse_position", "Set it to the point in the target's log.", "a two-way task needs a position for each side")
	case !needed:
		c.meaningless(from.ReversePosition != "", "start_from.reverse_position",
			"unless a two-way task starts from a position", "set bidirectional and start_from.position")
	}
}

func (c *checker) position(attribute, position string) {
	if position != "" && len(PositionEngines(position)) == 0 {
		c.fail(attribute, `Use a PostgreSQL LSN ("0/16B3748"), a MySQL GTID set or file and offset ("binlog.000042:157"), `+
			`an Oracle SCN ("10737419121") or a SQL Server LSN ("000000c1:00001d6f:0004").`, "%.200q is not a log position", position)
	}
}

// mode refuses the attributes that the task's mode would not act on.
func (c *checker) mode(t Task) {
	where := "in mode " + string(cmp.Or(t.Mode, FullLoadAndCDC))
	if t.Mode.Batch() {
		const instead = `set mode = "full_load_and_cdc"`
		where += ", which reads no log"
		c.meaningless(t.Bidirectional, "bidirectional", where, instead)
		c.meaningless(t.StartFrom != nil, "start_from", where, instead)
		c.meaningless(t.ExcludeReplicated, "exclude_replicated", where, instead)
		c.meaningless(len(t.ExcludeUsers) > 0, "exclude_users", where, instead)
		c.meaningless(len(t.ExcludeOrigins) > 0, "exclude_origins", where, instead)
		c.meaningless(len(t.ConflictRules) > 0, "conflict_rules", where, instead)
		c.meaningless(t.ApplyWorkers != nil, "apply_workers", where, instead)
		c.meaningless(t.Slot != "", "slot", where, instead)
		c.meaningless(t.Publication != "", "publication", where, instead)
		c.meaningless(t.MaxRetainedLog != "", "max_retained_log", where, instead)
	} else {
		const instead = `set mode = "incremental" or "full_load"`
		c.meaningless(t.Schedule != nil, "schedule", where+", which runs all the time", instead)
		c.meaningless(len(t.PostRunSQL) > 0, "post_run_sql", where+", which has no runs", instead)
	}
	if t.Mode == CDC {
		const instead = `set mode = "full_load_and_cdc"`
		where += ", which has no first load"
		c.meaningless(t.ExistingTarget == ExistingTruncate || t.ExistingTarget == ExistingRecreate, "existing_target", where, instead)
		c.meaningless(len(t.PostLoadSQL) > 0, "post_load_sql", where, instead)
	}
	if t.VerifySchedule != nil {
		c.meaningless(t.VerifySchedule.FullRebuild != nil, "verify_schedule.full_rebuild", "for a comparison", "move it to schedule")
	}
}
