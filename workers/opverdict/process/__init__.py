"""Child processes that cannot outlive their parent, under any Python from 3.9 on."""
