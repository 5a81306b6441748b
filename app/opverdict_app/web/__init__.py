"""The dashboard and the JSON API. No runtime is ever loaded here."""
