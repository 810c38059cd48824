"""A scheduler, and with --executor its executor, that make the requests of pymesos.

That is: a subscription on a socket of its own with "Connection: close", which must be
answered in chunks; all else on one kept connection; JSON throughout; and no token from
the executor. It needs only Python's own library.
"""
import base64, http.client, json, os, sys, threading, time, uuid


class Api:
    def __init__(self, address, path, headers):
        self.address, self.path, self.headers = address, path, {"Content-Type": "application/json", **headers}
        self.calls, self.lock = http.client.HTTPConnection(address), threading.Lock()

    def events(self, call):
        connection = http.client.HTTPConnection(self.address)
        connection.request("POST", self.path, json.dumps(call), {**self.headers, "Accept": "application/json", "Connection": "close"})
        stream = connection.getresponse()
        assert stream.status == 200 and stream.chunked, (stream.status, stream.read())
        if stream.getheader("Mesos-Stream-Id"):
            self.headers["Mesos-Stream-Id"] = stream.getheader("Mesos-Stream-Id")
        while length := stream.readline():
            event = json.loads(stream.read(int(length)))
            kind = event["type"].lower()
            yield kind, None if kind in ("heartbeat", "shutdown") else event[kind]

    def call(self, kind, part, **ids):
        with self.lock:
            self.calls.request("POST", self.path, json.dumps({"type": kind, kind.lower(): part, **ids}), self.headers)
            answer = self.calls.getresponse()
            assert (answer.status, answer.read()) == (202, b""), (kind, answer.status)


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def executor():
    ids = {"framework_id": {"value": os.environ["MESOS_FRAMEWORK_ID"]}, "executor_id": {"value": os.environ["MESOS_EXECUTOR_ID"]}}
    api = Api(os.environ["MESOS_AGENT_ENDPOINT"], "/api/v1/executor", {})

    def update(task, state, data=""):
        status = {"task_id": task, "state": state, "data": encoded(data), "timestamp": int(time.time()), "uuid": base64.b64encode(uuid.uuid4().bytes).decode()}
        api.call("UPDATE", {"status": status}, **ids)

    for kind, event in api.events({"type": "SUBSCRIBE", "subscribe": {"unacknowledged_tasks": [], "unacknowledged_updates": []}, **ids}):
        if kind == "subscribed":
            assert event["framework_info"]["id"] == ids["framework_id"] and event["agent_info"]["hostname"]
        elif kind == "launch":
            task, order = event["task"]["task_id"], base64.b64decode(event["task"]["data"]).decode()
            update(task, "TASK_RUNNING")
            if order == "fill":  # more than the executor's own memory
                update(task, "TASK_FINISHED", str(len(b"x" * (200 << 20)) >> 20))
            elif order == "fail":
                update(task, "TASK_FAILED")
        elif kind == "kill" and event["task_id"]["value"] != "deaf":
            update(event["task_id"], "TASK_KILLED")
        elif kind == "message":
            api.call("MESSAGE", {"data": encoded("pong " + base64.b64decode(event["data"]).decode())}, **ids)
        elif kind == "shutdown":
            sys.exit(7)


def scheduler(address, token):
    version = http.client.HTTPConnection(address)
    version.request("GET", "/version")
    assert tuple(int(n) for n in json.load(version.getresponse())["version"].split(".")) >= (1, 0, 0)
    api = Api(address, "/api/v1/scheduler", {"Authorization": "Basic " + encoded("principal:" + token)})
    info = {"user": "nobody", "name": "Python", "hostname": "here", "failover_timeout": 100, "capabilities": [{"type": "GPU_RESOURCES"}]}

    def resources(mem):
        return [{"name": "cpus", "type": "SCALAR", "scalar": {"value": 0.1}}, {"name": "mem", "type": "SCALAR", "scalar": {"value": mem}}]

    program = {"executor_id": {"value": "py"}, "command": {"value": sys.executable + " framework.py --executor", "uris": [{"value": os.path.abspath(__file__)}]}, "resources": resources(32)}
    orders, offers, idle = ["fill", "fail", "wait", "deaf"], [], True
    for kind, event in api.events({"type": "SUBSCRIBE", "subscribe": {"framework_info": info}}):
        if kind == "subscribed":
            ids = {"framework_id": event["framework_id"]}
        elif kind == "offers":
            offers += event["offers"]
        elif kind == "rescind":
            offers = [offer for offer in offers if offer["id"] != event["offer_id"]]
        elif kind == "message":
            print(base64.b64decode(event["data"]).decode())
            api.call("KILL", {"task_id": {"value": "wait"}}, **ids)
        elif kind == "failure":
            print("executor", event["executor_id"]["value"], "exited with", event["status"] >> 8)
            return api.call("TEARDOWN", None, **ids)
        elif kind == "update":
            status = event["status"]
            task, idle = status["task_id"]["value"], status["state"] != "TASK_RUNNING"
            print(task, status["state"], base64.b64decode(status.get("data", "")).decode())
            api.call("ACKNOWLEDGE", {key: status[key] for key in ("agent_id", "task_id", "uuid")}, **ids)
            if task == "wait" and not idle:
                api.call("MESSAGE", {"agent_id": status["agent_id"], "executor_id": program["executor_id"], "data": encoded("ping")}, **ids)
            elif task == "deaf" and not idle:
                api.call("KILL", {"task_id": status["task_id"]}, **ids)
        if idle and orders and offers:
            order, idle = orders.pop(0), False
            task = {"name": order, "task_id": {"value": order}, "agent_id": offers[0]["agent_id"], "executor": program, "data": encoded(order), "resources": resources(256)}
            if order == "deaf":
                task["kill_policy"] = {"grace_period": {"nanoseconds": 2e8}}
            api.call("ACCEPT", {"offer_ids": [offer["id"] for offer in offers], "operations": [{"type": "LAUNCH", "launch": {"task_infos": [task]}}], "filters": {"refuse_seconds": 0}}, **ids)
            offers = []


if __name__ == "__main__":
    executor() if sys.argv[1] == "--executor" else scheduler(sys.argv[1], os.environ["TOKEN"])
