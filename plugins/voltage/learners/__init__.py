"""The learners and fixed laws that are particular to voltage control."""
