"""What all pages and routes share: rendering, parameters, paging, errors, CSV, charts and static files."""
