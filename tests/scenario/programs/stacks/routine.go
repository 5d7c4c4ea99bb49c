package main

//go:noinline
func target() {}

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		target()
		return 0
	}
	return descend(depth-1) + 1
}

func main() {
	done := make(chan int)
	go func() { done <- descend(300) }()
	<-done
}
