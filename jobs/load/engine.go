package load

import (
	"context"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/plan"
)

// Engine is a connector that a load can choose to read its files. It must be safe for concurrent use.
type Engine interface {
	Info() EngineInfo
	// Run reads the round's files, and hands what it makes of them to the round's methods.
	Run(ctx context.Context, round *Round) error
}

// EngineInfo describes an engine.
type EngineInfo struct {
	// Name is what a load asks for, and is stored with it. Title is the engine's name in a sentence.
	Name, Title string
	Formats     []Format
}

// RemoteEngine is an engine that has other machines read the files, so it can also read URLs. Their tuples never reach
// the log: it runs the source's steps and views up to each first totals, and the log gets the partial results.
type RemoteEngine interface {
	Engine
	// Translate says what the engine would run, or else why it cannot. It needs no files and does no I/O.
	Translate(in Input) (Translation, *RefusalError)
	// CheckConfigured returns an error if this server has not been told where the machines are.
	CheckConfigured() error
	// List returns the files that a URL stands for, sorted by path.
	List(ctx context.Context, places Places, url string) ([]File, error)
	// Verify returns an error unless Compute could begin: the steps can run, and each file is as it was listed.
	// The error is an *UnreachableError if it could not find out.
	Verify(ctx context.Context, in Input) error
	// Compute yields partial results, which have each key of each step once and are valid until yield returns. It
	// returns yield's error as it is, and fails if a file has changed by the time that it has been read.
	Compute(ctx context.Context, in Input, yield func(engine.PartialGroups) error) (Rejections, error)
}

// Input is some files, and the source of a topology that they are read for.
type Input struct {
	Plan *plan.Plan
	// Backfill, unless nil, is the only part of the plan that is to be run.
	Backfill *plan.Backfill
	Source   *plan.Source
	Format   Format
	Files    []File
	// Places are where this server may read.
	Places Places
	// Limits has the server's limits on decoding.
	Limits codec.Options
}

// Rejections are the tuples that a remote engine found invalid, or on which a step failed.
type Rejections struct {
	// Listed has some of them as dead letters, and Unlisted counts the others by their code.
	Listed   []engine.DeadLetter
	Unlisted map[string]int64
}

// Translation is what a remote engine would run for one source.
type Translation struct {
	// Steps has the paths of the steps that it would run.
	Steps []string
	SQL   string
}

// RefusalError names a step that a remote engine cannot run with the same answer as tine.
type RefusalError struct {
	// Engine is the engine's title, and Step a path in the plan.
	Engine, Step, Cause string
}

func (e *RefusalError) Error() string {
	return fmt.Sprintf("%s cannot run on %s: %s", e.Step, e.Engine, e.Cause)
}

// UnreachableError marks an error as meaning that a remote engine's machines did not answer.
type UnreachableError struct{ Cause error }

func (e *UnreachableError) Error() string { return e.Cause.Error() }
func (e *UnreachableError) Unwrap() error { return e.Cause }

func isRemote(e Engine) bool {
	_, remote := e.(RemoteEngine)
	return remote
}

// engines are those that a server offers.
type engines []Engine

// names returns those of the engines that meet a condition.
func (all engines) names(meets func(Engine) bool) (names []string) {
	for _, e := range all {
		if meets(e) {
			names = append(names, e.Info().Name)
		}
	}
	return names
}

func (all engines) named(name string) (Engine, error) {
	i := slices.IndexFunc(all, func(e Engine) bool { return e.Info().Name == name })
	if i < 0 {
		return nil, fmt.Errorf("engine must be %s, not %q", joinWith("or", all.names(func(Engine) bool { return true })), name)
	}
	return all[i], nil
}

func (all engines) remote(name string) (RemoteEngine, error) {
	found, _ := all.named(name) // The error below is more to the point.
	remote, ok := found.(RemoteEngine)
	if !ok {
		return nil, fmt.Errorf("this server has no remote engine %q", name)
	}
	return remote, nil
}
