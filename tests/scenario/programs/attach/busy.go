// More goroutines than threads check their own sums while the collector preempts them. The main
// one calls work as often as each line of stdin says.
package main

import (
	"fmt"
	"runtime"
	"syscall"
)

//go:noinline
func work(n int) int {
	return mix(n, 3) + 1
}

//go:noinline
func mix(a, b int) int {
	var parts [4]int
	for i := range parts {
		parts[i] = a * b
	}
	return parts[a&3]
}

//go:noinline
func churn(n int) int {
	return mix(n, 5) - mix(n, 4)
}

func main() {
	const setPtracer, anyone = 0x59616d61, ^uintptr(0)
	syscall.Syscall(syscall.SYS_PRCTL, setPtracer, anyone, 0)
	runtime.GOMAXPROCS(2)
	for i := 0; i < 12; i++ {
		go func() {
			for n := 0; ; n++ {
				if churn(n) != n {
					panic("wrong sum")
				}
			}
		}()
	}
	fmt.Println("ready")
	for calls := 0; ; fmt.Println("done") {
		if _, err := fmt.Scan(&calls); err != nil {
			return
		}
		for n := 0; n < calls; n++ {
			if work(n) != n*3+1 {
				panic("wrong work")
			}
		}
		runtime.GC()
	}
}
