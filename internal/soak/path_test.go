package soak

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/Shopify/toxiproxy/v2/toxics"

	"github.com/rowsync/terraform-provider-rowsync/internal/e2e/rig"
	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

// path is the network between the runtime and one server.
type path struct {
	*rig.Proxy
	// era counts the stalls. A connection from an earlier era carries nothing, not even its end.
	era atomic.Int64
	// trap, if set, is sprung by the next COMMIT.
	trap atomic.Pointer[trap]
	gone chan struct{}
}

// trap stalls every connection at a COMMIT, which the server still gets if it is delivered.
type trap struct {
	deliver bool
	sprung  chan struct{}
}

func init() { toxics.Register("valve", &valve{}) }

func newPath(t *testing.T, db *testdb.DB) *path {
	p := &path{Proxy: rig.NewProxy(t, db), gone: make(chan struct{})}
	t.Cleanup(func() { close(p.gone) })
	for _, direction := range []string{"upstream", "downstream"} {
		toxic, err := p.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type": "valve", "stream": %q}`, direction)))
		testenv.Must(t, err)
		*toxic.Toxic.(*valve) = valve{p, direction == "upstream"}
	}
	p.lead(t, db) // Only connections of a listener that starts after this are sure to see the valves.
	return p
}

// stall silences the connections that are open, for good. Neither end is told, and new ones work.
func (p *path) stall() { p.era.Add(1) }

// lead breaks every connection, and takes new ones to a server.
func (p *path) lead(t *testing.T, db *testdb.DB) {
	p.Stop()
	p.Upstream = fmt.Sprintf("%s:%d", db.Host, db.Port)
	testenv.Must(t, p.Start())
}

// valve is the toxic of one direction of a path.
type valve struct {
	path     *path
	upstream bool
}

func (v *valve) Pipe(stub *toxics.ToxicStub) {
	defer stub.Close()
	era := v.path.era.Load()
	var commits commitFinder
	for chunk := range stub.Input {
		if v.path.era.Load() != era {
			continue
		}
		var sprung *trap
		if v.upstream && commits.in(chunk.Data) {
			sprung = v.path.trap.Swap(nil)
		}
		if sprung == nil {
			stub.Output <- chunk
			continue
		}
		if v.path.stall(); sprung.deliver {
			stub.Output <- chunk
		}
		close(sprung.sprung)
	}
	if v.path.era.Load() != era {
		<-v.path.gone
	}
}

// commitFinder finds the COMMIT of a transaction of rows, which is a prepared statement on PostgreSQL. That gets a
// new name if an error came before it.
type commitFinder struct{ prepared []byte }

var preparesCommit = regexp.MustCompile("(rowsync[0-9]+\x00)COMMIT\x00")

func (f *commitFinder) in(data []byte) bool {
	if bytes.Contains(data, []byte("\x00COMMIT\x00")) {
		if match := preparesCommit.FindSubmatch(data); match != nil {
			f.prepared = bytes.Clone(match[1])
		}
	}
	return f.prepared != nil && bytes.Contains(data, f.prepared) || bytes.HasSuffix(data, []byte("COMMIT"))
}
