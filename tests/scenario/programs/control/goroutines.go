// Goroutines recover from a fault, and then recurse until their stacks move, while the collector
// preempts them. The arguments are the number of goroutines, the depth, and the calls at the bottom.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
)

//go:noinline
func leaf(n int) int {
	for i := 0; i < 200; i++ {
		n = n*31 + i
	}
	return n
}

//go:noinline
func descend(depth, calls int, above *[16]int) int {
	var local [16]int
	local[depth%16] = above[(depth+1)%16] + 1
	if depth > 1 {
		return descend(depth-1, calls, &local) + local[depth%16]
	}
	sum := 0
	for i := 0; i < calls; i++ {
		sum = leaf(sum)
	}
	return sum
}

//go:noinline
func fail(pointer *int) int {
	return *pointer
}

//go:noinline
func survive() (result int) {
	defer func() {
		if recover() != nil {
			result = -1
		}
	}()
	return fail(nil)
}

func argument(index int) int {
	value, _ := strconv.Atoi(os.Args[index])
	return value
}

func main() {
	workers := argument(1)
	results := make(chan int, workers)
	for i := 0; i < workers; i++ {
		go func() { results <- survive() + descend(argument(2), argument(3), new([16]int)) }()
	}
	for i := 0; i < workers; i++ {
		runtime.GC()
	}
	for i := 0; i < workers; i++ {
		fmt.Println(<-results)
	}
}
