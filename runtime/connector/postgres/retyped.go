package postgres

import (
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

var retypedSQL = raise(retypedSetting) + expand(`
	WHERE (SELECT {{template "types"}} FROM pg_attribute WHERE attrelid = ANY ($1) AND attnum > 0) IS DISTINCT FROM $2`)

// typeGuard keeps a transaction from committing rows into columns whose types are no longer as described, as the
// server would round their values in silence. The transaction's locks keep the types from changing after its writes.
type typeGuard struct {
	known map[*connector.Table]described
	// written has the Types of the open transaction's tables, by OID.
	written map[uint32]int64
}

type described struct {
	oid   uint32
	types int64
}

// note passes over a table that was only designed.
func (g *typeGuard) note(table *connector.Table) {
	d, ok := g.known[table]
	if !ok {
		if len(g.known) >= 8*maxPrepared {
			clear(g.known)
		}
		info := infoOf(table)
		d = described{info.OID, info.Types}
		g.known[table] = d
	}
	if d.types != 0 {
		g.written[d.oid] = d.types
	}
}

// checkTypes queues one statement for all the tables, which fails ahead of the COMMIT behind it.
func (s *session) checkTypes() {
	if len(s.guard.written) == 0 {
		return
	}
	const oid, oidArray = 26, 1028
	oids, sum := appendArrayHeader(nil, oid, len(s.guard.written)), int64(0)
	for table, types := range s.guard.written {
		oids, sum = appendInt(appendInt(oids, 4, 4), int64(table), 4), sum+types
	}
	s.use(planLookups)
	s.queuePrepared(retypedSQL, []uint32{oidArray, codecs["int8"].oid}, [][]byte{oids, appendInt(nil, sum, 8)}, reply{})
}
