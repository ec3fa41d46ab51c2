"""A stand-in for Hindsight on loopback, for what the real server cannot be made to do: be old, hang or export half."""

import io
import itertools
import json
import re
import threading
import uuid
import zipfile
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

_ticks = itertools.count()


def stamp():
    """A time later than any before."""
    return (datetime.now(UTC) + timedelta(microseconds=next(_ticks))).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, value in members.items():
            archive.writestr(name, value if isinstance(value, bytes) else json.dumps(value))
    return buffer.getvalue()


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: json.loads(archive.read(name)) for name in archive.namelist() if name.endswith(".json")}


class Stub:
    def __init__(self, version="1.2.0"):
        self.version, self.key = version, ""
        self.banks, self.calls, self.uploads, self.answers, self.reflections = {}, [], [], [], []
        self.faults = {}
        """Replaces the answer to each call that matches a pattern: {pattern: function(answer) -> answer}."""
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.stub = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._http.shutdown()
        self._http.server_close()

    def documents(self, bank):
        return self.banks.setdefault(bank, {"created_at": stamp(), "documents": {}})["documents"]

    def texts(self, bank):
        return {name: document["original_text"] for name, document in self.documents(bank).items()}

    def retain(self, bank, texts, tags=(), at=None):
        for name, text in texts.items():
            now = stamp()
            fact = {"fact_type": "world", "mentioned_at": at or now, "created_at": now, "tags": list(tags)}
            self.documents(bank)[name] = {
                "id": name,
                "original_text": text,
                "tags": list(tags),
                "created_at": self.documents(bank).get(name, {}).get("created_at", now),
                "facts": [{**fact, "text": line} for line in text.splitlines() if line],
            }

    def answer(self, method, path, query, body):
        if path == "/version":
            return {"api_version": self.version}
        if path == "/v1/default/banks":
            rows = [{"bank_id": name, "created_at": bank["created_at"]} for name, bank in self.banks.items()]
            return self._page("banks", rows, query) if self._since(0, 9) else {"banks": rows}
        bank, _, rest = path.removeprefix("/v1/default/banks/").partition("/")
        if bank not in self.banks and method in ("GET", "DELETE"):
            return 404
        whole = self._since(0, 10, 1)
        match method, rest.split("/"):
            case "PUT", [""]:
                return {"documents": len(self.documents(bank))}
            case "DELETE", [""]:
                return {"deleted": bool(self.banks.pop(bank))}
            case "GET", ["document-transfer"] if self._since(0, 8) and not self._since(0, 9, 1):
                return self._archive(bank)
            case "POST", ["document-transfer", "export"] if self._since(0, 9, 1):
                return {"operation_id": "export"}
            case "POST", ["transfer", "export"] if whole:
                return {"operation_id": "export"}
            case "POST", ["document-transfer"] if self._since(0, 8):
                return self._import(bank, body, query["on_conflict"])
            case "POST", ["transfer", "import"] if whole:
                return self._import(query.get("target_bank_id", bank), body, query.get("document_conflict"))
            case "GET", ["operations"]:
                return self._page("operations", [{"id": "import"}], query)
            case _, ["operations", *_]:
                address = f"/v1/default/banks/{_quoted(bank)}/download"
                return {"status": "completed", "result_metadata": {"download_url": address}}
            case "GET", ["aliases"] if whole:
                return {"aliases": self.banks[bank].get("aliases", [])}
            case "POST", ["aliases"] if whole:
                return self._alias(bank, json.loads(body))
            case "GET", ["download"]:
                return self._archive(bank)
            case "GET", ["documents"]:
                return {"total": len(self.documents(bank))}
            case "GET", ["documents", name]:
                return self.documents(bank).get(name, 404)
            case "GET", ["memories", "list"]:
                documents = self.documents(bank).values()
                rows = [{**fact, "document_id": each["id"]} for each in documents for fact in each["facts"]]
                rows.sort(key=lambda row: row["mentioned_at"], reverse=True)
                return self._page("items", [{**row, "id": str(uuid.uuid4())} for row in rows], query)
            case "POST", ["reflect"]:
                self.reflections.append((bank, json.loads(body)))
                return {"text": self.answers.pop(0) if self.answers else "A good day."}
            case "POST", ["memories"]:
                (item,) = json.loads(body)["items"]
                self.retain(bank, {item["document_id"]: item["content"]}, item["tags"])
                return {"success": True}
        return 404

    def _alias(self, bank, row):
        if row["alias"] in self.banks:
            return 409
        self.banks[bank].setdefault("aliases", []).append(row)
        return {"aliases": self.banks[bank]["aliases"]}

    def _since(self, *version):
        return tuple(map(int, self.version.split("."))) >= version

    def _page(self, name, rows, query):
        offset = int(query.get("offset", 0))
        return {name: rows[offset : offset + min(int(query["limit"]), 100)], "total": len(rows)}

    def _archive(self, bank):
        documents = list(self.documents(bank).values())
        facts = sum(len(document["facts"]) for document in documents)
        manifest = {"schema_version": 1, "document_count": len(documents), "fact_count": facts, "exported_at": stamp()}
        return zipped({"manifest.json": manifest, **{f"documents/{n:06}.json": d for n, d in enumerate(documents)}})

    def _import(self, bank, form, conflict):
        if conflict is None and bank in self.banks:
            return 400, {"detail": f"Target bank '{bank}' already exists"}
        self.uploads.append(unzipped(form[form.index(b"PK") : form.rindex(b"\r\n--")]))
        documents = self.documents(bank)
        for name, document in self.uploads[-1].items():
            if name.startswith("documents/") and (conflict == "replace" or document["id"] not in documents):
                documents[document["id"]] = document
        return {"operation_id": "import"}


def _quoted(bank):
    return "".join(f"%{byte:02X}" for byte in bank.encode())


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        stub, address = self.server.stub, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        call = f"{self.command} {unquote(address.path)}"
        stub.calls.append(call)
        if self.headers.get("Authorization", "").removeprefix("Bearer ") != stub.key and call != "GET /version":
            answer = 401
        else:
            answer = stub.answer(self.command, unquote(address.path), dict(parse_qsl(address.query)), body)
        for pattern, fault in list(stub.faults.items()):
            if re.search(pattern, call):
                answer = fault(answer)
        if isinstance(answer, int):
            answer = answer, {"detail": "no"}
        status, answer = answer if isinstance(answer, tuple) else (200, answer)
        data = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond

    def log_message(self, *_):
        pass
