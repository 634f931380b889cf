package rig

import (
	"fmt"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

// Proxy is a network path to a database that a test can slow down or break.
type Proxy struct {
	*toxiproxy.Proxy
	// DB is the database with the proxy as the address of its Config and Connection.
	DB *testdb.DB
}

// NewProxy starts a proxy that passes everything on.
func NewProxy(t T, db *testdb.DB) *Proxy {
	t.Helper()
	far := *db
	far.Port = testenv.FreePort()
	address := func(d *testdb.DB) string { return fmt.Sprintf("%s:%d", d.Host, d.Port) }
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	proxy := toxiproxy.NewProxy(server, db.Name, address(&far), address(db))
	testenv.Must(t, proxy.Start())
	t.Cleanup(proxy.Stop)
	return &Proxy{proxy, &far}
}
