package main

import (
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

// distant returns a database behind a link with that round trip. The link gathers what is sent in each millisecond:
// a proxy that wakes for every message takes more of a small machine than the replication does.
func distant(t T, db *testdb.DB, roundTrip time.Duration) *testdb.DB {
	if roundTrip == 0 {
		return db
	}
	listener, err := net.Listen("tcp", db.Host+":0")
	testenv.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			// The handshake of TCP takes a round trip too.
			time.AfterFunc(roundTrip, func() {
				far, err := net.Dial("tcp", net.JoinHostPort(db.Host, fmt.Sprint(db.Port)))
				if err != nil {
					_ = near.Close()
					return
				}
				go carry(near, far, roundTrip/2)
				carry(far, near, roundTrip/2)
			})
		}
	}()
	behind := *db
	behind.Port = listener.Addr().(*net.TCPAddr).Port
	return &behind
}

// carry delivers each byte no sooner than the delay, with at most 4 MiB under way, as a TCP window would allow.
func carry(from, to net.Conn, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	const size = 256 << 10
	underWay := make(chan packet, 16)
	go func() {
		defer close(underWay)
		for buffer := make([]byte, size); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			if underWay <- (packet{slices.Clone(buffer[:n]), time.Now().Add(delay)}); n < size {
				time.Sleep(time.Millisecond)
			}
		}
	}()
	defer to.Close()
	for p := range underWay {
		time.Sleep(time.Until(p.due))
		if _, err := to.Write(p.data); err != nil {
			_ = from.Close()
		}
	}
}
