package task

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/apply"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/stream"
)

// ErrEnded is the error of a call whose runner ended first.
var ErrEnded = errors.New("the task's run has ended")

// errReplan ends a round so that the next can start from a new survey.
var errReplan = errors.New("the task is planned anew")

// errLoaded ends work in which a load was all that happened.
var errLoaded = errors.New("the load is done")

// Runner runs a task once: as a stream, or as one batch run.
type Runner struct {
	engine Engine
	spec   Spec
	host   Host
	gauges gauges
	// indexed has the target tables whose load built their indexes.
	indexed map[connector.TableName]bool
	warned  map[api.Finding]bool

	mutex sync.Mutex
	// current is the round that streams with every table level, if there is one. Changed is closed when that
	// changes, or the runner ends.
	current *round
	changed chan struct{}
	ended   bool
}

// round is a stretch of work under one survey. It ends when a table is loaded, catches up, appears or is altered.
type round struct {
	ctx     context.Context
	end     context.CancelCauseFunc
	flows   flows
	routes  []*routing
	streams []*stream.Stream
	// calls are the users of the round's databases that its end must wait for.
	calls sync.WaitGroup
}

// NewRunner returns a runner that has not started.
func (e Engine) NewRunner(spec Spec, host Host) *Runner {
	r := &Runner{
		engine: e, spec: spec, host: host, changed: make(chan struct{}),
		indexed: map[connector.TableName]bool{}, warned: map[api.Finding]bool{},
	}
	if !host.Matched.IsZero() && !spec.Task.Mode.Batch() {
		r.gauges.forward.stream.Time.Store(host.Matched.UnixMicro())
	}
	return r
}

func (r *Runner) publish(change func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	change()
	close(r.changed)
	r.changed = make(chan struct{})
}

func (r *Runner) warnOnce(warning api.Finding) {
	if !r.warned[warning] {
		r.warned[warning] = true
		r.host.Log.Warn(warning.Error(), "code", warning.Code)
	}
}

// Stream loads the task's tables and follows the log until the context ends, which is no error. An error of the
// classes connector.Transient and connector.Login calls for a new runner after a while; any other needs an operator.
func (r *Runner) Stream(ctx context.Context) error {
	defer r.publish(func() { r.ended = true })
	r.host.Report(api.StatusStarting)
	both, err := r.engine.openEnds(ctx, r.spec)
	if err == nil {
		defer both.close()
	}
	for err == nil {
		err = r.round(ctx, both)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (r *Runner) round(ctx context.Context, both ends) error {
	fs, err := r.prepare(ctx, both)
	if err != nil {
		return err
	}
	defer fs.close()
	if len(fs[0].owed()) > 0 {
		r.host.Report(api.StatusLoading)
	}
	if reverse := fs[len(fs)-1]; reverse.direction == api.Reverse && len(reverse.owed()) > 0 {
		return r.loadBack(ctx, reverse)
	}
	if err = r.proceed(ctx, fs); !errors.Is(err, errLoaded) {
		return err
	}
	if same, err := fs[0].takeLoaded(ctx); !same {
		return err
	}
	return r.proceed(ctx, fs)
}

// proceed takes loaded tables into the stream, and works until the flows need a new survey, which is no error.
func (r *Runner) proceed(ctx context.Context, fs flows) error {
	for _, f := range fs {
		if err := f.join(ctx); err != nil {
			return err
		}
		r.gauges.show(f)
		if err := r.finish(ctx, f, f.level()); err != nil {
			return err
		}
		if err := advanceSequences(ctx, f.session, f.outline.Tables); err != nil {
			return err
		}
	}
	if fs[0].level() {
		// The statements may build unique indexes, which decide how changes can be divided.
		owed := fs[0].state.Task.OwesPostLoad && len(r.spec.Task.PostLoadSQL) > 0
		if err := fs[0].runPostSQL(ctx); err != nil || owed {
			return err
		}
	}
	endings, routes, err := r.work(ctx, fs)
	if !errors.Is(err, errReplan) {
		return r.diagnose(ctx, fs, err)
	}
	for i, ending := range endings {
		if ending != nil && ending.Alterations != nil {
			if err := fs[i].follow(ctx, routes[i], ending); err != nil {
				return err
			}
		}
	}
	return nil
}

// diagnose adds to a database's bare error what a survey finds, such as a dropped target table and its remedy.
func (r *Runner) diagnose(ctx context.Context, fs flows, err error) error {
	if _, bare := errors.AsType[*connector.Error](err); !bare || retryable(err) || ctx.Err() != nil {
		return err
	}
	for i := range fs {
		if fs.survey(ctx, i, r.spec) != nil {
			break
		}
		if found := fs[i].outline.Findings.Err(); found != nil {
			return errors.Join(found, err)
		}
	}
	return err
}

// work loads and streams side by side, until either has an outcome. Each has sessions of its own, so those of the
// flows outlive the cancelling.
func (r *Runner) work(ctx context.Context, fs flows) ([]*stream.Ending, []*routing, error) {
	rd := &round{flows: fs, routes: make([]*routing, len(fs)), streams: make([]*stream.Stream, len(fs))}
	rd.ctx, rd.end = context.WithCancelCause(ctx)
	endings := make([]*stream.Ending, len(fs))
	var group errgroup.Group
	start := func(work func() error) {
		group.Go(func() error {
			rd.end(connector.Guard(work)())
			return nil
		})
	}
	level := !slices.ContainsFunc(fs, func(f *flow) bool { return !f.level() })
	var opening sync.WaitGroup
	for i, f := range fs {
		target, err := r.writers(rd.ctx, f)
		if err == nil {
			rd.routes[i], err = r.route(f, rd.opposite(i))
		}
		if err != nil {
			rd.end(err)
			break
		}
		if owed := f.owed(); len(owed) > 0 {
			start(func() error {
				err := r.load(rd.ctx, f, target, owed, nil)
				if err == nil && len(fs) == 1 && len(owed) == len(f.outline.Tables) {
					return errLoaded
				}
				return replanAfter(err)
			})
		}
		if g := rd.routes[i]; !g.Hold || slices.ContainsFunc(g.Routes, func(route *stream.Route) bool { return route.Table != nil }) {
			g.Writer = &apply.Writer{Target: target}
			for n := r.spec.Task.ApplyWorkers; n != nil && len(g.Workers) < int(*n)-1; {
				g.Workers = append(g.Workers, &apply.Writer{Target: target})
			}
			rd.streams[i] = stream.New(g.Config)
			opening.Add(1)
			start(func() (err error) {
				opened := sync.OnceFunc(opening.Done)
				defer opened()
				endings[i], err = runStream(rd.ctx, f, rd.streams[i], opened)
				return replanAfter(err)
			})
			start(func() error { return r.tend(rd, f) })
		}
	}
	if opening.Wait(); level && rd.ctx.Err() == nil {
		r.host.Report(api.StatusStreaming)
		r.publish(func() { r.current = rd })
	} else if rd.ctx.Err() == nil {
		r.host.Report(api.StatusLoading)
	}
	<-rd.ctx.Done()
	r.publish(func() { r.current = nil })
	_ = group.Wait() // Every outcome is the cause of the context's end.
	rd.calls.Wait()
	return endings, rd.routes, context.Cause(rd.ctx)
}

func (rd *round) opposite(i int) *flow {
	if len(rd.flows) < 2 {
		return nil
	}
	return rd.flows[1-i]
}

func replanAfter(err error) error {
	if err == nil || errors.Is(err, errMoved) || errors.Is(err, connector.ErrRetyped) {
		return errReplan
	}
	return err
}

// runStream connects the writers while the log is opened.
func runStream(ctx context.Context, f *flow, s *stream.Stream, opened func()) (*stream.Ending, error) {
	var connecting errgroup.Group
	for _, w := range append([]*apply.Writer{s.Writer}, s.Workers...) {
		connecting.Go(connector.Guard(func() (err error) {
			w.Session, err = f.target.Session(ctx, f.owner)
			return err
		}))
		defer func() {
			if _ = connecting.Wait(); w.Session != nil {
				w.Session.Close()
			}
		}()
	}
	return s.Run(ctx, func() error {
		err := connecting.Wait()
		if err == nil {
			opened()
		}
		return err
	})
}

// within runs a call in the current round, and again in the next if that round ends first.
func (r *Runner) within(ctx context.Context, call func(context.Context, *round) error) error {
	for {
		r.mutex.Lock()
		rd, changed, ended := r.current, r.changed, r.ended
		if rd != nil {
			rd.calls.Add(1)
		}
		r.mutex.Unlock()
		if ended {
			return ErrEnded
		}
		if rd != nil {
			if err := rd.call(ctx, call); !errors.Is(err, stream.ErrEnded) {
				return err
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (rd *round) call(ctx context.Context, call func(context.Context, *round) error) error {
	defer rd.calls.Done()
	inner, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(rd.ctx, cancel)()
	err := call(inner, rd)
	if err != nil && ctx.Err() == nil && retryable(err) {
		rd.end(err)
	}
	if err != nil && ctx.Err() == nil && rd.ctx.Err() != nil {
		return stream.ErrEnded
	}
	return err
}

// Secure fixes start_from = { now = true } at this moment, for a task that is not started.
func (e Engine) Secure(ctx context.Context, spec Spec, host Host) error {
	if from := spec.Task.StartFrom; from == nil || pointOf(*from) != "now" || spec.Task.Mode.Batch() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	both, err := e.openEnds(ctx, spec)
	if err != nil {
		return err
	}
	defer both.close()
	fs, err := e.NewRunner(spec, host).prepare(ctx, both)
	if err == nil {
		fs.close()
	}
	return err
}
