package stream

import (
	"slices"
	"testing"

	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
)

// FuzzMark holds that a mark names just the sites that went in, in whatever order, or is refused as too long.
func FuzzMark(f *testing.F) {
	f.Add([]byte{3, 1, 3})
	f.Fuzz(func(t *testing.T, places []byte) {
		sites := []Site{ledger.Digest("home")[:siteLength]}
		for _, place := range places {
			sites = append(sites, ledger.Digest(string(rune(place)))[:siteLength])
		}
		want := slices.Compact(slices.Sorted(slices.Values(sites)))
		mark, err := MarkOf(sites)
		if fits := len(want)*(siteLength+1)-1 <= markLength; fits != (err == nil) || fits && !slices.Equal(sitesOf(mark), want) {
			t.Errorf("%v give %q, %v", want, mark, err)
		}
	})
}
