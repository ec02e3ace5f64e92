"""Serves one external role of a loop: python role.py LOOP ROLE. It needs nats-py."""
import asyncio, collections, hashlib, json, os, re, sys, uuid
from datetime import datetime, timezone

import nats


def work(goal, input, context):
    """Your code. What it returns is the answer; what it raises, the supervisor retries."""
    words = re.findall(r"\w+", (goal if input is None else input["text"]).lower())
    return {"words": len(words), "commonest": [word for word, _ in collections.Counter(words).most_common(3)]}


def token(name):
    return re.sub(rb"[^A-Za-z0-9_-]", lambda byte: b"=%02X" % byte[0][0], name.encode()).decode()


async def serve(loop, role):
    prefix = os.environ.get("LOOP_PREFIX") or "loop"
    stream, consumer = f"{prefix.upper()}_INBOX", f"{token(loop)}~{token(role)}"
    url = os.environ.get("NATS_URL") or "nats://127.0.0.1:4222"
    client = await nats.connect(url, inbox_prefix=f"_INBOX.{token(role)}", max_reconnect_attempts=-1)
    js = client.jetstream()

    async def answer(message, lease):
        blobs = await js.object_store(f"{prefix.upper()}_BLOBS")
        assignment = json.loads(message.data)
        if "blob" in assignment:  # Too large for one message.
            assignment = json.loads((await blobs.get(assignment["blob"])).data)
        given = assignment["payload"]
        job = asyncio.create_task(asyncio.to_thread(work, given["goal"], given.get("input"), given["context"]))
        while (await asyncio.wait([job], timeout=lease / 4))[1]:
            await message.in_progress()
        result = json.dumps({
            "v": 1, "id": str(uuid.uuid4()), "type": "result", "from": role, "to": "supervisor",
            "task_id": assignment["task_id"], "trace_id": assignment["trace_id"],
            "timestamp": datetime.now(timezone.utc).isoformat(),
            "depends_on": [assignment["id"]], "version": assignment["version"],
            "idempotency_key": assignment["idempotency_key"] + "/result",
            "payload": {"error": repr(job.exception())} if job.exception() else {"output": job.result()},
        }).encode()
        if len(result) > client.max_payload:
            name = hashlib.sha256(result).hexdigest()
            await blobs.put(name, result)
            result = json.dumps({"v": 1, "blob": name}).encode()
        await js.publish(f"{prefix}.inbox.{token(loop)}.supervisor", result)
        await message.ack()  # Only now: if this program dies earlier, another gets the assignment.

    mailbox = await js.pull_subscribe_bind(consumer, stream)
    while True:
        try:
            lease = (await mailbox.consumer_info()).config.ack_wait
            for message in await mailbox.fetch(1, timeout=2):
                await answer(message, lease)
        except asyncio.TimeoutError:  # No work yet.
            pass
        except nats.errors.Error as error:  # The supervisor has not made the mailbox yet, or NATS is away.
            print(f"Waiting for {consumer}: {error}", file=sys.stderr)
            await asyncio.sleep(1)


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
