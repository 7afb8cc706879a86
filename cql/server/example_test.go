package server_test

import (
	"context"
	"fmt"
	"log"
	"net"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/cql/server"
	"github.com/ebbdb/ebb/vfs"
)

// A server in memory, as a test might start one.
func ExampleServe() {
	db, err := ebb.Open("test", ebb.WithFS(vfs.NewMem()))
	check(err)
	defer db.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- server.Serve(ctx, db, listener, server.Config{}) }()

	cluster := gocql.NewCluster("127.0.0.1")
	cluster.Port = listener.Addr().(*net.TCPAddr).Port
	session, err := cluster.CreateSession()
	check(err)
	var name string
	check(session.Query("SELECT cluster_name FROM system.local").Scan(&name))
	fmt.Println(name)

	session.Close()
	stop()
	check(<-served)
	// Output: Ebb
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
