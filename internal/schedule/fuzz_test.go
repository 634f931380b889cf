package schedule_test

import (
	"testing"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/schedule"
)

// FuzzSchedule holds that a schedule is refused with a reason, or has runs that lie ahead, outside its window, and are
// the same from any moment before them.
func FuzzSchedule(f *testing.F) {
	zones := []string{"UTC", "Europe/Berlin", "Australia/Lord_Howe", "America/Havana", "Africa/Casablanca"}
	f.Add("*/15 2 * * 5-7", "22:00", "1 am", uint8(1), uint32(1612380000))
	f.Add("@hourly", "0:00", "23:00", uint8(2), uint32(1613520000))
	f.Fuzz(func(t *testing.T, cron, from, to string, zone uint8, seconds uint32) {
		s, findings := schedule.Parse(api.Schedule{Cron: cron, TimeZone: zones[int(zone)%len(zones)], ExclusionWindows: []api.Window{{From: from, To: to}}})
		if (s == nil) != (findings.Err() != nil) {
			t.Fatalf("got %v with %v", s, findings)
		} else if s == nil {
			return
		}
		now := time.Unix(int64(seconds>>1)+1e9, 0)
		next, _ := s.Next(now)
		if !next.After(now) || !s.Allowed(next).Equal(next) {
			t.Fatalf("the run after %s is at %s", now, next)
		}
		for _, later := range []time.Time{now.Add(next.Sub(now) / 2), next.Add(-time.Second)} {
			if again, _ := s.Next(later); !again.Equal(next) {
				t.Errorf("the run after %s is at %s, but that after %s at %s", now, next, later, again)
			}
		}
	})
}
