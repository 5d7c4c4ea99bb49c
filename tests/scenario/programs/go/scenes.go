// Scenes that tell of their own stacks, calls and allocations. The argument chooses one.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

type frame struct {
	Symbol string `json:"symbol"`
	File   string `json:"file"`
	Line   int    `json:"line"`
}

func say(value interface{}) { json.NewEncoder(os.Stdout).Encode(value) }

// mark prints the stack of its caller.
//
//go:noinline
func mark() {
	pcs := make([]uintptr, 100)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs)])
	var stack []frame
	for more := true; more; {
		var each runtime.Frame
		each, more = frames.Next()
		stack = append(stack, frame{each.Function, each.File, each.Line})
	}
	say(stack)
}

type box struct{ count int }

func inner() { mark() }

func (b *box) outer() {
	b.count++
	inner()
}

//go:noinline
func descend(depth int) {
	if depth > 0 {
		descend(depth - 1)
		return
	}
	new(box).outer()
}

// The read that faults is the first instruction after a return.
//
//go:noinline
func peek(b *box, early bool) int {
	if !early {
		return 0
	}
	return b.count
}

func survive() {
	defer func() {
		recover()
		mark()
	}()
	peek(nil, true)
}

func stacks() {
	descend(3)
	done := make(chan bool)
	go func() {
		descend(1)
		done <- true
	}()
	<-done
	survive()
}

//go:noinline
func leaf(n int) int { return n + 1 }

// Each call gives up its thread, and its frame is large enough to make stacks move.
//
//go:noinline
func nest(depth int) int {
	var room [100]int
	runtime.Gosched()
	if depth == 0 {
		return leaf(room[depth]) // bottom
	}
	room[depth%100] = nest(depth - 1)
	return room[depth%100]
}

func calls() {
	var group sync.WaitGroup
	for i := 0; i < 8; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			for j := 0; j < 5; j++ {
				nest(20)
			}
		}()
	}
	group.Wait()
}

// It has no frame, so the frame pointer alone would not find its caller.
//
//go:noinline
func churn(n int) (sum int) {
	for i := 0; i < n; i++ {
		sum += i * i % 7
	}
	return
}

//go:noinline
func busy() int { return churn(100_000_000) + 1 }

var (
	bytes []byte
	node  *[3]*int
	tiny  *int16
)

func allocate() {
	for i := 0; i < 1000; i++ {
		bytes = make([]byte, 100+i) // slices
		node = new([3]*int)         // nodes
		tiny = new(int16)           // tiny
		if i%250 == 0 {
			runtime.GC()
		}
	}
}

var spins int64

//go:noinline
func spin() {
	for {
		atomic.AddInt64(&spins, 1)
	}
}

func serve() {
	go spin()
	go spin()
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		calls()
		fmt.Println("done")
	}
}

//go:noinline
func receive(from chan int, label string) { fmt.Println(<-from, label) }

// hang prints the runtime's own dump of its goroutines for each line that it reads.
func hang() {
	var lock sync.Mutex
	var group sync.WaitGroup
	lock.Lock()
	group.Add(1)
	empty, other, full := make(chan int), make(chan int), make(chan int)
	for i := 0; i < 3; i++ {
		go receive(empty, "nothing")
	}
	go func() { full <- 1 }()
	go func() { lock.Lock() }()
	go func() { group.Wait() }()
	go func() { time.Sleep(time.Hour) }()
	go func() { select {} }()
	go func() {
		select {
		case <-empty:
		case <-other:
		}
	}()
	reader, writer, _ := os.Pipe()
	go func() { reader.Read(make([]byte, 1)) }()
	dump := make([]byte, 1<<20)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		say(strings.TrimSpace(string(dump[:runtime.Stack(dump, true)])))
	}
	writer.Close()
}

func main() {
	map[string]func(){
		"stacks": stacks, "calls": calls, "busy": func() { busy() },
		"allocate": allocate, "serve": serve, "hang": hang,
	}[os.Args[1]]()
}
