package store

import "context"

// fairLimiter shares a pool's connections among jobs. Each job has one slot of its own, and all jobs compete for the
// shared ones, so jobs that are slow or flooded can never take another job's last slot. Jobs whose ids are equal modulo
// the number of own slots count as one.
type fairLimiter struct {
	own    [256]chan struct{}
	shared chan struct{}
	// all, unless nil, bounds the calls of all jobs together.
	all chan struct{}
}

func newFairLimiter(mostForOneJob int32, all chan struct{}) *fairLimiter {
	l := &fairLimiter{shared: make(chan struct{}, mostForOneJob-1), all: all}
	for i := range l.own {
		l.own[i] = make(chan struct{}, 1)
	}
	return l
}

func (l *fairLimiter) take(ctx context.Context, job JobID, work func() error) error {
	slot := l.own[int(job)%len(l.own)]
	select {
	case slot <- struct{}{}:
	case l.shared <- struct{}{}:
		slot = l.shared
	case <-ctx.Done():
		return classify(ctx.Err())
	}
	defer func() { <-slot }()
	if l.all != nil {
		select {
		case l.all <- struct{}{}:
			defer func() { <-l.all }()
		case <-ctx.Done():
			return classify(ctx.Err())
		}
	}
	return work()
}
