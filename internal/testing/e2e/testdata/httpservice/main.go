// Httpservice answers with its version, and fails if that is "broken".
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
)

func main() {
	version := os.Args[1]
	log.Fatal(http.ListenAndServe(os.Getenv("STINT_ADDRESS")+":"+os.Getenv("STINT_PORT_HTTP"), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if version == "broken" {
			w.WriteHeader(http.StatusInternalServerError)
		}
		fmt.Fprint(w, version, " ", os.Getenv("STINT_TASK"))
	})))
}
