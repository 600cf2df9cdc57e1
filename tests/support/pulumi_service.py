"""Just enough of Pulumi Cloud, on loopback, for the real CLI to run an update against it."""

import base64
import contextlib

from aiohttp import web


class Service:
    def __init__(self):
        self.url = ""
        self.requests = []
        """Each as its path and its Authorization header."""
        self.busy = False

    async def answer(self, request):
        path, login = request.path, request.headers.get("Authorization", "")
        self.requests.append((path, login))
        await request.read()
        parts = path.split("/")[3:]
        match path.split("/")[2], parts[3:]:
            case "user", _:
                body = {"githubLogin": "acme", "organizations": []}
            case "stacks", []:
                body = dict(zip(("orgName", "projectName", "stackName"), parts, strict=False))
            case "stacks", ["export"]:
                body = {"version": 3, "deployment": {}}
            case "stacks", ["update"] if self.busy:
                message = "Conflict: Another update is currently in progress."
                return web.json_response({"code": 409, "message": message}, status=409)
            case "stacks", ["update"]:
                body = {"updateID": "u1"}
            case "stacks", ["update", "u1"]:
                body = {"version": 7, "token": f"lease-{parts[2]}", "tokenExpiration": 4102444800}
            case "stacks", ["encrypt"]:
                body = {"ciphertext": base64.b64encode(b"sealed").decode()}
            case _:
                body = {}
        return web.json_response(body)


@contextlib.asynccontextmanager
async def pulumi_service():
    service, application = Service(), web.Application()
    application.router.add_route("*", "/api/{rest:.*}", service.answer)
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    service.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    try:
        yield service
    finally:
        await runner.cleanup()
