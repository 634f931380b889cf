package ledger

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

// Lane is the share of a batch that one of several workers commits, ahead of the checkpoint. It is stored with its
// rows, so that they are not applied again.
type Lane struct {
	Number int `json:"number"`
	Of     int `json:"of"`
	// Until is the end of the batch.
	Until connector.Position `json:"until"`
	// The lane has all changes of the Whole tables, and those of the Spread ones whose key falls to its Number. Both
	// are sorted IDs of source tables.
	Whole  []string `json:"whole,omitempty"`
	Spread []string `json:"spread,omitempty"`
}

// Reached returns the position past which no change is in the target.
func (s *State) Reached(log connector.Log) connector.Position {
	reached := s.Position
	for _, lane := range s.Lanes {
		if log.Covers(lane.Until, reached) {
			reached = lane.Until
		}
	}
	return reached
}

// RenameInLanes gives tables their new IDs in the stored lanes, all at once, as they may have changed places.
func (l *Ledger) RenameInLanes(ctx context.Context, session connector.Session, lanes []Lane, renamed map[string]string) error {
	taken := slices.Collect(maps.Values(renamed))
	rename := func(ids []string) (now []string) {
		for _, id := range ids {
			if to, ok := renamed[id]; ok {
				now = append(now, to)
			} else if !slices.Contains(taken, id) {
				now = append(now, id)
			}
		}
		slices.Sort(now)
		return now
	}
	for _, lane := range lanes {
		lane.Whole, lane.Spread = rename(lane.Whole), rename(lane.Spread)
		if err := l.SaveLane(ctx, session, lane); err != nil {
			return err
		}
	}
	return nil
}

// laneKey is the key of a lane's row among the tasks. No task's name has a slash.
func (l *Ledger) laneKey(number int) connector.Value {
	return connector.Of(l.task + "/lane/" + strconv.Itoa(number))
}

func (l *Ledger) laneKeys() []connector.Row {
	keys := make([]connector.Row, api.MaxApplyWorkers)
	for number := range keys {
		keys[number] = connector.Row{l.laneKey(number), {}}
	}
	return keys
}

// SaveLane replaces the lane of the same number.
func (l *Ledger) SaveLane(ctx context.Context, session connector.Session, lane Lane) error {
	state, err := encode(lane)
	if err != nil {
		return err
	}
	return put(ctx, session, l.schema[tasks], 1, connector.Row{l.laneKey(lane.Number), state})
}

// Lanes reads the last lane of each number.
func (l *Ledger) Lanes(ctx context.Context, reader connector.Reader) (lanes []Lane, err error) {
	err = reader.Read(ctx, connector.Query{Table: l.schema[tasks], Match: []int{0}, Keys: l.laneKeys()}, func(row connector.Row) error {
		lanes = append(lanes, Lane{})
		return decode(row[1], &lanes[len(lanes)-1])
	})
	return lanes, err
}

// ForgetLanes removes the lanes.
func (l *Ledger) ForgetLanes(ctx context.Context, session connector.Session) error {
	return session.Write(ctx, &connector.Batch{Table: l.schema[tasks], Op: connector.Delete, Match: []int{0}, Keys: l.laneKeys()})
}
