"""How routes say what they need, and who is asking."""

from dataclasses import dataclass

from fastapi import HTTPException, Request, params

from opverdict_app.rules.access import Scope
from opverdict_app.store.tokens import find_token


@dataclass(frozen=True)
class Need:
    scope: Scope

    def __call__(self, request: Request) -> None:
        with request.app.state.database.read() as connection:
            token = find_token(connection, request.headers.get("authorization", "").partition(" ")[2])
        if token is None:
            raise HTTPException(401, "This needs a valid token.")
        if not token.scope.allows(self.scope):
            raise HTTPException(403, f"This needs a token with the scope `{self.scope}`.")


def needs(scope: str) -> params.Depends:
    return params.Depends(Need(Scope(scope)))
