// Streams two engines' lists to the server as they return, and prints the merged pages.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	pb "example.com/merge/gen"
)

// These stand in for the bodies of the engines' HTTP replies, which the server reads as they are.
var replies = map[string]string{
	"Exa":   `{"results": [{"url": "https://tokio.rs/?utm_source=exa", "title": "Tokio"}]}`,
	"Brave": `{"web": {"results": [{"url": "https://docs.rs/smol", "title": "smol"}, {"url": "https://tokio.rs/", "title": "Tokio"}]}}`,
}

func merge(ctx context.Context, client pb.SearchAggregatorServiceClient, query string) (*pb.AggregateResponse, error) {
	batches := make(chan *pb.Batch, len(replies))
	for engine := range replies {
		go func(engine string) { batches <- &pb.Batch{Engine: engine, Raw: proto.String(replies[engine])} }(engine)
	}

	stream, err := client.Aggregate(ctx)
	if err != nil {
		return nil, err
	}
	err = stream.Send(&pb.AggregateRequest{Part: &pb.AggregateRequest_Start{Start: &pb.Start{Query: query}}})
	for sent := 0; err == nil && sent < len(replies); sent++ {
		err = stream.Send(&pb.AggregateRequest{Part: &pb.AggregateRequest_Batch{Batch: <-batches}})
	}
	// EOF means that the server has ended the call, and CloseAndRecv gives its reason.
	if err != nil && err != io.EOF {
		return nil, err
	}
	return stream.CloseAndRecv()
}

func main() {
	target := os.Getenv("SEARCH_AGGREGATOR_TARGET")
	if target == "" {
		target = "127.0.0.1:50051"
	}
	// Dial works in every release of grpc-go. From 1.63 you may prefer NewClient.
	connection, err := grpc.Dial(target, grpc.WithInsecure())
	if err != nil {
		log.Fatal(err)
	}
	defer connection.Close()

	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if token := os.Getenv("SEARCH_AGGREGATOR_TOKEN"); token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	}
	answer, err := merge(ctx, pb.NewSearchAggregatorServiceClient(connection), "tokio vs smol")
	if err != nil {
		log.Fatal(err)
	}
	for _, page := range answer.Results {
		fmt.Println(page.GetTitle(), page.Url)
	}
}
