package api_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
)

// FuzzTime holds that a moment is read back from each common way of writing it, and that text which is accepted means
// the same in RFC 3339.
func FuzzTime(f *testing.F) {
	f.Add(uint32(1798794000), int8(-22), "1 jan 2027 9:00 pm utc")
	f.Fuzz(func(t *testing.T, seconds uint32, quarters int8, text string) {
		moment := time.Unix(int64(seconds), 0).In(time.FixedZone("", int(quarters)%56*900))
		for _, layout := range []string{time.RFC3339, time.RFC1123Z, "2006-01-02 15:04:05-0700", "2006-01-02 15:04:05 -0700 CET"} {
			if got, err := api.ParseTime(moment.Format(layout)); !got.Equal(moment) {
				t.Errorf("%s is read as %s, %v", moment.Format(layout), got, err)
			}
		}
		if want, err := api.ParseTime(text); err == nil && want.UTC().Year() > 0 && want.UTC().Year() < 10000 {
			if got, err := api.ParseTime(want.UTC().Format(time.RFC3339Nano)); !got.Equal(want) {
				t.Errorf("%q is %s, and then %s, %v", text, want, got, err)
			}
		}
	})
}

func FuzzSize(f *testing.F) {
	f.Add("1.5 GB", uint16(512))
	f.Fuzz(func(t *testing.T, text string, n uint16) {
		if size, err := api.ParseSize(text); err == nil && (size <= 0 || strings.Contains(text, "-")) {
			t.Errorf("%q is %d", text, size)
		}
		if size, _ := api.ParseSize(fmt.Sprint(n, " MiB")); size != int64(n)<<20 {
			t.Errorf("%d MiB is %d", n, size)
		}
	})
}
