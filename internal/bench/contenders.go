package main

import (
	"cmp"

	"github.com/rowsync/terraform-provider-rowsync/internal/e2e/rig"
	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
)

// contender is a way to move rows. Within a piece of work, its name identifies it.
type contender struct {
	name string
	// loader names what loads for it, if that is something else.
	loader string
	// program is one that it needs and that does not come with the server.
	program string
	// apart gives a follower a source of its own, because it changes it.
	apart bool
	// prepare is not timed.
	prepare func(t T, source, target *testdb.DB) mover
}

func (c contender) is(other contender) bool { return c.name == other.name }

func (c contender) nameIn(p phase) string {
	if p == loading {
		return cmp.Or(c.loader, c.name)
	}
	return c.name
}

// with returns a contender whose mover is adjusted.
func (c contender) with(adjust func(t T, source, target *testdb.DB, m *mover)) contender {
	prepare := c.prepare
	c.prepare = func(t T, source, target *testdb.DB) mover {
		m := prepare(t, source, target)
		adjust(t, source, target, &m)
		return m
	}
	return c
}

// mover is a contender between two databases. One that only loads has only load.
type mover struct {
	// load fills an empty target, and then follows the source.
	load, pause, resume func()
	// before precedes a backlog, and after follows a load or a backlog. Neither is timed.
	before, after step
	// watch fails if the mover has stopped by itself.
	watch step
	end   step
	// shows has the queries for the source's rows as they should arrive, for the tables that a mapping changes.
	shows   map[string]string
	runtime *rig.Runtime
}

// step is optional.
type step func()

func (s step) run() {
	if s != nil {
		s()
	}
}
