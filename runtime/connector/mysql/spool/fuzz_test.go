package spool

import (
	"bytes"
	"slices"
	"testing"

	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

// FuzzRecords plays adds, truncations and parks, in memory and on disk, and compares the records with a list.
func FuzzRecords(f *testing.F) {
	f.Add([]byte{4, 252, 8, 252, 9, 252, 2, 12, 5, 4})
	f.Fuzz(func(t *testing.T, steps []byte) {
		var s Spool
		defer s.Reset()
		var want [][]byte
		var sizes []int64
		for _, step := range steps[:min(len(steps), 12)] {
			switch n := int(step >> 2); {
			case step&3 == 1 && n < len(want):
				s.Truncate(sizes[n])
				want, sizes = want[:n], sizes[:n]
			case step&3 == 2:
				testenv.Must(t, s.Park())
			default:
				body := bytes.Repeat([]byte{step}, 5*n*n*n)
				want, sizes = append(want, body), append(sizes, s.Size())
				testenv.Must(t, s.Add(7, len(want), body))
			}
		}
		var got [][]byte
		testenv.Must(t, s.Each(func(kind byte, tag int, body []byte) error {
			if got = append(got, bytes.Clone(body)); kind != 7 || tag != len(got) {
				t.Errorf("record %d has kind %d and tag %d", len(got), kind, tag)
			}
			return nil
		}))
		if !slices.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("the %d records differ from the %d that were added", len(got), len(want))
		}
	})
}
