"""Both example clients, each against a real server and the stand-in engines."""

import json
import signal
import threading

import grpc
import pytest

from example import PROGRAMS, Example
from replies import OWN_URL, REPLIES, urls_of
from search_aggregator.v1 import search_aggregator_pb2 as pb
from search_aggregator.v1.search_aggregator_pb2_grpc import SearchAggregatorServiceStub
from server import TOKEN
from stand_in import ENGINES, Exchange, StandIn, answer_together, key_of
from support import PATIENCE

# 全面 asks for all five engines; the rest needs escaping in a URL and in JSON.
QUERY = '全面 Rust & C++ "async" #1'


@pytest.fixture
def stand_in():
    with StandIn(QUERY) as stand_in:
        threading.Thread(target=stand_in.serve_forever, kwargs={"poll_interval": 0.02}).start()
        yield stand_in
        stand_in.shutdown()
    assert stand_in.faults == []


@pytest.fixture(params=PROGRAMS)
def example(request, server, stand_in):
    return Example(request.param, server, stand_in)


def states(answer):
    return {status["engine"]: status["state"].removeprefix("ENGINE_STATE_") for status in answer["engines"]}


def errors(answer):
    return {status["engine"]: status["error"] for status in answer["engines"] if "error" in status}


def urls(answer):
    return [result["url"] for result in answer["results"]]


def all_but(*engines):
    return [engine for engine in ENGINES if engine not in engines]


def wait_until_cached(server, engines):
    """Joins the query as a second caller, whom the server answers once these lists are in."""
    start = pb.Start(query=QUERY, engines=engines, wait={"seconds": PATIENCE})
    with grpc.insecure_channel(server.address("grpc"), [("grpc.enable_http_proxy", 0)]) as channel:
        answers = SearchAggregatorServiceStub(channel).AggregateLive(
            iter([pb.AggregateLiveRequest(start=start)]), metadata=[("authorization", f"Bearer {TOKEN}")]
        )
        *_, last = answers
    assert [status.state for status in last.engines] == [pb.ENGINE_STATE_CACHED] * len(engines)


def test_a_first_query_fetches_concurrently_and_merges(example, stand_in):
    stand_in.behaviours = dict.fromkeys(ENGINES, answer_together(len(ENGINES)))
    answer = example.search()
    assert stand_in.take_asked() == ENGINES
    assert states(answer) == dict.fromkeys(ENGINES, "RECEIVED")
    assert urls(answer) == urls_of(ENGINES)
    assert [source["engine"] for source in answer["results"][0]["sources"]] == ENGINES
    assert (answer["stats"]["totalOriginal"], answer["stats"]["duplicates"]) == (10, 4)
    snippets = {result["url"]: result["snippet"] for result in answer["results"]}
    assert snippets[OWN_URL["Metaso"]] == REPLIES["Metaso"]["webpages"][0]["summary"]


def test_a_repeat_fetches_nothing(example, stand_in):
    first = example.search()
    assert stand_in.take_asked() == ENGINES
    repeat = example.search()
    assert stand_in.take_asked() == []
    assert states(repeat) == dict.fromkeys(ENGINES, "CACHED")
    assert repeat["results"] == first["results"]


def test_a_partly_cached_query_fetches_only_the_rest(example, stand_in):
    keyed = ["Exa", "Bocha"]
    assert states(example.search(keyed=keyed)) == dict.fromkeys(keyed, "RECEIVED")
    assert stand_in.take_asked() == keyed
    answer = example.search()
    assert stand_in.take_asked() == all_but(*keyed)
    assert states(answer) == dict.fromkeys(ENGINES, "RECEIVED") | dict.fromkeys(keyed, "CACHED")
    assert urls(answer) == urls_of(ENGINES)


def test_only_the_engines_of_the_mode_are_fetched(example, stand_in):
    stand_in.query = "tokio vs smol"
    assert urls(example.search()) == urls_of(["Exa", "GitHub"])
    assert stand_in.take_asked() == ["Exa", "GitHub"]


FAILURES = {
    # The body alone would pass for an empty list.
    "status": (lambda exchange: exchange.send(503, '{"webpages": [], "total": 0}'), "HTTP 503"),
    "redirect": (lambda exchange: exchange.send(307, "", Location="/elsewhere"), "HTTP 307"),
    "error in a 200": (lambda exchange: exchange.send(200, '{"errCode": 3000, "errMsg": "余额不足"}'), "余额不足"),
    "hang-up": (Exchange.hang_up, "request failed"),
    "oversized": (lambda exchange: exchange.send(200, json.dumps({"webpages": [], "x": "x" * 2**22})), "too large"),
}


@pytest.mark.parametrize(("behaviour", "error"), FAILURES.values(), ids=FAILURES)
def test_a_failing_engine_costs_nothing_of_the_others(example, stand_in, behaviour, error):
    stand_in.behaviours = {"Metaso": behaviour}
    answer = example.search()
    assert states(answer) == dict.fromkeys(ENGINES, "RECEIVED") | {"Metaso": "FAILED"}
    assert error in errors(answer)["Metaso"]
    assert urls(answer) == urls_of(all_but("Metaso"))

    stand_in.behaviours = {}
    stand_in.take_asked()
    assert urls(example.search()) == urls_of(ENGINES)
    assert stand_in.take_asked() == ["Metaso"]


def test_a_hung_engine_costs_nothing_of_the_others(example, stand_in):
    stand_in.behaviours = {"Exa": Exchange.hang, "Bocha": Exchange.hang_in_body}
    answer = example.search(FETCH_TIMEOUT_SECONDS="3")
    assert states(answer) == dict.fromkeys(ENGINES, "RECEIVED") | {"Exa": "FAILED", "Bocha": "FAILED"}
    assert errors(answer) == dict.fromkeys(["Exa", "Bocha"], "timed out after 3 s")
    assert urls(answer) == urls_of(all_but("Exa", "Bocha"))


def test_a_malformed_key_is_not_quoted_to_the_service(example):
    answer = example.search(EXA_API_KEY=f"{key_of('Exa')}\nx")
    assert states(answer)["Exa"] == "FAILED"
    assert key_of("Exa") not in errors(answer)["Exa"]


def test_no_engine_delivering_is_exit_1(example, stand_in):
    stand_in.behaviours = {"Exa": Exchange.hang_up}
    run = example.run(keyed=["Exa"])
    assert run.returncode == 1
    assert states(json.loads(run.stdout)) == {"Exa": "FAILED"}


def test_no_key_at_all_is_refused(example):
    run = example.run(keyed=[])
    assert run.returncode == 1
    assert "no engine has a key" in run.stderr


@pytest.mark.parametrize("token", ["", "not-the-token"], ids=["absent", "wrong"])
def test_the_token_is_needed(example, stand_in, token):
    run = example.run(SEARCH_AGGREGATOR_TOKEN=token)
    assert run.returncode == 1
    assert "UNAUTHENTICATED" in run.stderr
    assert stand_in.take_asked() == []


def test_the_token_and_trace_id_reach_the_server_in_both_calls(example, server):
    trace_id = "5e1f0c2a9b7d4e63a8c1d2f3b4a59687"
    example.search(TRACEPARENT=f"00-{trace_id}-1a2b3c4d5e6f7081-01", TRACESTATE="tests=1")
    for rpc in ("DetectMode", "Aggregate"):
        line = server.call_ended(rpc)
        assert (line["status"], line["trace_id"]) == ("OK", trace_id)


def test_a_cancel_stops_the_fetch_and_the_stream_and_keeps_what_was_sent(example, server, stand_in):
    # The first engine hangs, so a client that sends lists in order would send none.
    stand_in.behaviours = {"Exa": Exchange.hang}
    with example.start("cancel_host") as host:
        assert stand_in.hanging["Exa"].wait(PATIENCE)
        wait_until_cached(server, all_but("Exa"))
        print(file=host.stdin, flush=True)
        assert stand_in.abandoned["Exa"].wait(PATIENCE)
        assert server.call_ended("Aggregate")["status"] == "CANCELLED"
        assert host.poll() is None
        assert host.communicate(timeout=PATIENCE) == ("CANCELLED\n", "")

    stand_in.behaviours = {}
    stand_in.take_asked()
    assert states(example.search()) == dict.fromkeys(ENGINES, "CACHED") | {"Exa": "RECEIVED"}
    assert stand_in.take_asked() == ["Exa"]


def test_ctrl_c_does_not_wait_for_a_hung_engine(example, server, stand_in):
    stand_in.behaviours = {"Exa": Exchange.hang}
    with example.start() as process:
        wait_until_cached(server, all_but("Exa"))
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=PATIENCE) == ("", "")
        assert process.returncode == 130


def test_losing_the_server_does_not_wait_for_a_hung_engine(example, server, stand_in):
    stand_in.behaviours = {"Exa": Exchange.hang}
    with example.start() as process:
        wait_until_cached(server, all_but("Exa"))
        server.kill()
        _, stderr = process.communicate(timeout=PATIENCE)
        assert process.returncode == 1
        assert "UNAVAILABLE" in stderr
