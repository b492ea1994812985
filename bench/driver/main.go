//go:build unix

// Command driver measures Convoke and its peers in turn, and reports the medians.
// bench/run starts it. docs/benchmarks.md gives the method.
//
// It must stay small: Linux counts its memory as the least that a child can use.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A bench is one invocation's settings.
type bench struct {
	root, cache            string
	repeats, kills, shrink int
	timeout                time.Duration
	profiles               string
}

func main() {
	log.SetFlags(0)
	var b bench
	flag.StringVar(&b.root, "root", "", "the checkout (set by bench/run)")
	flag.StringVar(&b.cache, "cache", "", "where programs and results are kept (set by bench/run)")
	flag.IntVar(&b.repeats, "repeats", 3, "runs of each measurement; a cold start gets three times as many")
	flag.IntVar(&b.kills, "kills", 20, "trials of the kill test")
	flag.IntVar(&b.shrink, "shrink", 1, "divide the workloads by this, to try the harness; nothing is kept")
	flag.DurationVar(&b.timeout, "timeout", 10*time.Minute, "the longest that one run may take")
	flag.StringVar(&b.profiles, "profile", "", "write Convoke's CPU and memory profiles to this `directory`; nothing is kept")
	who := flag.String("peers", strings.Join(names(peers()), ","), "whom to run, or nobody to report again")
	what := flag.String("workloads", strings.Join(names(workloads()), ","), "what to run")
	write := flag.Bool("write", true, "rewrite the table and the chart in docs/")
	flag.Parse()

	ps, err1 := pick(peers(), *who)
	ws, err2 := pick(workloads(), *what)
	if err := errors.Join(err1, err2); err != nil {
		log.Fatal(err)
	}
	if min(b.repeats, b.kills, b.shrink) < 1 {
		log.Fatal("-repeats, -kills and -shrink must be at least 1")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx, ps, ws, *write)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func (b bench) run(ctx context.Context, ps []peer, ws []workload, write bool) error {
	if err := b.install(ctx, ps); err != nil {
		return err
	}
	keep, file := b.shrink == 1 && b.profiles == "", filepath.Join(b.cache, "results.json")
	all := results{}
	if keep {
		if err := all.load(file); err != nil {
			return err
		}
	}
	var failures []error
	for _, w := range ws {
		w = w.shrunk(b.shrink)
		got, err := b.repeat(ctx, ps, w)
		if failures = append(failures, err); ctx.Err() != nil {
			break
		}
		maps.Copy(all, got)
		if keep {
			failures = append(failures, all.save(file))
		}
	}
	if b.shrink == 1 { // the titles and targets are for the full size
		fmt.Print(all.table())
	}
	if keep && write {
		failures = append(failures, all.publish(filepath.Join(b.root, "docs")))
	}
	return errors.Join(append(failures, ctx.Err())...)
}

// repeat measures the peers in rounds, so that a machine whose speed drifts
// treats them alike. One that fails has no samples, and no older ones stand in.
func (b bench) repeat(ctx context.Context, ps []peer, w workload) (results, error) {
	count, measure := b.repeats, b.measure
	switch w.name {
	case "cold", "version":
		count *= 3
	case "kill":
		count, measure = b.kills, b.kill
	}
	got := results{}
	var failures []error
	for round := range count {
		for _, p := range ps {
			k := key(p.name, w.name)
			if !slices.Contains(p.workloads, w.name) || len(got[k]) < round || ctx.Err() != nil {
				continue
			}
			s, err := measure(ctx, p, w)
			if err != nil {
				log.Printf("%-8s %-14s failed", w.name, p.name)
				got[k], failures = nil, append(failures, fmt.Errorf("%s, %s: %w", p.name, w.name, err))
				continue
			}
			log.Printf("%-8s %-14s %s", w.name, p.name, s)
			got[k] = append(got[k], s)
		}
	}
	return got, errors.Join(failures...)
}

func names[T fmt.Stringer](all []T) (list []string) {
	for _, v := range all {
		list = append(list, v.String())
	}
	return list
}

// pick returns those that a comma-separated list names.
func pick[T fmt.Stringer](all []T, list string) (picked []T, err error) {
	for name := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		i := slices.Index(names(all), name)
		if i < 0 {
			return nil, fmt.Errorf("%q is not one of %s", name, strings.Join(names(all), ", "))
		}
		picked = append(picked, all[i])
	}
	return picked, nil
}
