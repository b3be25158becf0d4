// Its runtime is what matters: a thousand functions with Go's own CFI.
package main

func main() {
	println("unspool")
}
